//! An MCP tool takes an object. This makes it look like a function, which takes arguments by position or by name.

use super::names::identifier;
use serde_json::{Map, Value};
use wexec_front::bindings::ArgumentShape;

/// Those that are required come first, in the order of the schema's list. The others follow by name.
pub(super) struct Parameters(Vec<Parameter>);

struct Parameter {
    name: String,
    schema: Value,
    is_required: bool,
}

impl Parameters {
    pub(super) fn of(schema: &Map<String, Value>) -> Self {
        let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let position = |name: &str| required.iter().position(|other| other == name);
        let properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let parameter =
            |(name, schema): (String, _)| Parameter { is_required: position(&name).is_some(), name, schema };
        let mut all: Vec<_> = properties.into_iter().map(parameter).collect();
        all.sort_by_key(|parameter| position(&parameter.name).unwrap_or(usize::MAX));
        Self(all)
    }

    /// As in Python.
    pub(super) fn signature(&self) -> String {
        let written = self.0.iter().map(|Parameter { name, schema, is_required }| {
            let default = match &schema["default"] {
                _ if *is_required => String::new(),
                Value::Bool(is_true) => format!(" = {}", if *is_true { "True" } else { "False" }),
                value @ (Value::Number(_) | Value::String(_)) => format!(" = {value}"),
                _ => " = ...".to_owned(),
            };
            format!("{}: {}{default}", identifier(name), type_name(schema))
        });
        format!("({})", written.collect::<Vec<_>>().join(", "))
    }

    /// Adds a line to `description` for each parameter of which the signature does not say all.
    pub(super) fn doc(&self, description: &str) -> String {
        let mut lines = vec![description.trim().to_owned()];
        for Parameter { name, schema, .. } in &self.0 {
            let details = ["enum", "properties", "items"].map(|key| schema.get(key).map(|it| format!("{key}: {it}")));
            let words = [schema["description"].as_str().map(str::to_owned)].into_iter().chain(details).flatten();
            let text = words.collect::<Vec<_>>().join("; ");
            lines.extend((!text.is_empty()).then(|| format!("{}: {text}", identifier(name))));
        }
        lines.join("\n").trim().to_owned()
    }

    pub(super) fn bind(&self, argument: Value, shape: ArgumentShape) -> Result<Map<String, Value>, String> {
        let mut positional = match plain(argument) {
            Value::Array(arguments) if shape.is_spread => arguments,
            _ if shape.is_spread => Vec::new(),
            argument => vec![argument],
        };
        // JavaScript has no keywords, but a model may pass an object of them.
        let has_keywords = shape.has_keywords || matches!(&positional[..], [Value::Object(it)] if self.are_names(it));
        let mut bound = match positional.pop_if(|_| has_keywords) {
            Some(Value::Object(keywords)) => {
                keywords.into_iter().map(|(key, value)| (self.name_of(&key).to_owned(), value)).collect()
            }
            _ => Map::new(),
        };
        if positional.len() > self.0.len() {
            return Err(format!("the tool takes {}, and got {} arguments", self.signature(), positional.len()));
        }
        for (Parameter { name, .. }, value) in self.0.iter().zip(positional) {
            if bound.insert(name.clone(), value).is_some() {
                return Err(format!("the tool got two values for `{name}`"));
            }
        }
        Ok(bound)
    }

    /// The tool's own name for what a step calls `key`.
    fn name_of<'a>(&'a self, key: &'a str) -> &'a str {
        let names = || self.0.iter().map(|parameter| &*parameter.name);
        names().find(|name| *name == key).or_else(|| names().find(|name| identifier(name) == key)).unwrap_or(key)
    }

    fn are_names(&self, object: &Map<String, Value>) -> bool {
        let given: Vec<_> = object.keys().map(|key| self.name_of(key)).collect();
        let has_required = self.0.iter().all(|it| !it.is_required || given.contains(&&*it.name));
        has_required && given.iter().all(|name| self.0.iter().any(|parameter| parameter.name == *name))
    }
}

fn type_name(schema: &Value) -> &'static str {
    match schema["type"].as_str() {
        Some("array") => "list",
        Some("boolean") => "bool",
        Some("integer") => "int",
        Some("number") => "float",
        Some("object") => "dict",
        Some("string") => "str",
        _ => "object",
    }
}

/// Takes the tags off rich values, so that a tuple is an array and a date is its text.
fn plain(value: Value) -> Value {
    match value {
        Value::Object(mut tagged) if tagged.contains_key("$wexec") => plain(tagged.remove("value").unwrap_or_default()),
        Value::Object(object) => object.into_iter().map(|(key, item)| (key, plain(item))).collect(),
        Value::Array(items) => items.into_iter().map(plain).collect(),
        other => other,
    }
}
