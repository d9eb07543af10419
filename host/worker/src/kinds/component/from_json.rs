//! JSON as a component's values, by their WIT types. `docs/components.md` has the table.

use super::is_bytes;
use crate::host::Host;
use crate::kinds::Guest;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use wasmtime::component::{Type, Val};
use wexec_wire::message::{Failure, Refusal};
use wexec_wire::text::{clip, list};

/// The job's deadline is checked after this many bytes of values.
const CHECK_INTERVAL: u64 = 1 << 20;

/// Reads the input of a function. Several parameters are an array, or an object by their names.
pub(super) fn arguments(guest: &Guest, parameters: &[(String, Type)], input: &[u8]) -> Result<Vec<Val>, Failure> {
    match parameters {
        [] => Ok(Vec::new()),
        [(_, ty)] => Ok(vec![lone_value(guest, ty, input)?]),
        _ => read(guest, input, |budget| Parameters(parameters, budget)),
    }
}

/// A value that stands alone, where bytes are not JSON.
pub(super) fn lone_value(guest: &Guest, ty: &Type, input: &[u8]) -> Result<Val, Failure> {
    if !is_bytes(ty) {
        read(guest, input, |budget| Seed(ty, budget))
    } else if (input.len() * size_of::<Val>()) as u64 > guest.account.limit {
        Err(Failure::MemoryLimit(Refusal::Limit))
    } else {
        Ok(Val::List(input.iter().copied().map(Val::U8).collect()))
    }
}

pub(super) fn misfit(path: &str, error: &serde_json::Error) -> Failure {
    let text = if path.is_empty() { error.to_string() } else { format!("field `{path}`: {error}") };
    Failure::InvalidInput(clip(text.as_bytes()))
}

fn read<'de, S: DeserializeSeed<'de>>(
    guest: &Guest,
    json: &'de [u8],
    seed: impl Fn(Budget) -> S,
) -> Result<S::Value, Failure> {
    let new_budget = |defers_loose_keys| {
        let (spent, has_passed_over_key) = Default::default();
        Rc::new(Spending {
            spent,
            limit: guest.account.limit,
            host: guest.host,
            defers_loose_keys,
            has_passed_over_key,
        })
    };
    let attempt = |budget: &Budget| {
        let mut from = serde_json::Deserializer::from_slice(json);
        match seed(budget.clone()).deserialize(&mut from).and_then(|value| from.end().map(|()| value)) {
            Err(_) if budget.spent.get() > budget.limit => Err(Failure::MemoryLimit(Refusal::Limit)),
            result => Ok(result),
        }
    };
    let error = match attempt(&new_budget(false))? {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    // The cause may be a key such as `_id`, in an object that also has the field `id` under its own name.
    let careful = new_budget(true);
    match attempt(&careful)? {
        Ok(value) => return Ok(value),
        Err(error) if careful.has_passed_over_key.get() => return Err(misfit("", &error)),
        Err(_) => {}
    }
    // Tracking the path slows reading down, so only a failure is read again with it.
    let (mut track, mut from) = (serde_path_to_error::Track::new(), serde_json::Deserializer::from_slice(json));
    drop(seed(new_budget(false)).deserialize(serde_path_to_error::Deserializer::new(&mut from, &mut track)));
    let path = Some(track.path()).filter(|path| path.iter().len() > 0);
    Err(misfit(&path.map(|path| path.to_string()).unwrap_or_default(), &error))
}

/// Values take far more room than their JSON, so they are held to the job's memory limit.
struct Spending {
    spent: Cell<u64>,
    limit: u64,
    host: &'static Host,
    /// Whether the value of a key that matches only loosely waits for the end of its object, and is then read again.
    defers_loose_keys: bool,
    /// Whether such a key has lost to an exact one.
    has_passed_over_key: Cell<bool>,
}

type Budget = Rc<Spending>;

impl Spending {
    /// Counts a value that has a name of `name_len` bytes.
    fn count<E: Error>(&self, name_len: usize) -> Result<(), E> {
        let before = self.spent.replace(self.spent.get() + (size_of::<Val>() + name_len) as u64);
        let is_due = before / CHECK_INTERVAL != self.spent.get() / CHECK_INTERVAL;
        if self.spent.get() > self.limit || is_due && self.host.check().is_err() {
            Err(E::custom("stopped"))
        } else {
            Ok(())
        }
    }
}

/// Finds a name of WIT's, which may also be given as `snake_case`, `camelCase` or `PascalCase`.
fn position<'a>(mut names: impl Iterator<Item = &'a str> + Clone, given: &str) -> Option<usize> {
    let letters = |name: &'_ str| {
        name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase()).collect::<Vec<_>>()
    };
    names.clone().position(|name| name == given).or_else(|| {
        let given = letters(given);
        names.position(|name| letters(name) == given)
    })
}

fn unknown<'a, E: Error>(what: &str, given: &str, names: impl Iterator<Item = &'a str>) -> E {
    E::custom(format_args!(
        "unknown {what} `{given}`, expected one of {}",
        list(&names.map(str::to_owned).collect::<Vec<_>>())
    ))
}

fn read_items<'de, A: SeqAccess<'de>>(
    mut items: A,
    types: impl ExactSizeIterator<Item = Type>,
    budget: &Budget,
) -> Result<Vec<Val>, A::Error> {
    let (count, mut values) = (types.len(), Vec::with_capacity(types.len()));
    let wrong_length = |found: &dyn fmt::Display| {
        A::Error::custom(format_args!("expected an array of {count} values, not of {found}"))
    };
    for ty in types {
        values.push(items.next_element_seed(Seed(&ty, budget.clone()))?.ok_or_else(|| wrong_length(&values.len()))?);
    }
    items.next_element::<IgnoredAny>()?.map_or(Ok(values), |_| Err(wrong_length(&"more")))
}

/// As in serde, a key that is not known is ignored, and an option may be left out.
fn read_fields<'de, A: MapAccess<'de>>(
    mut object: A,
    fields: &[(&str, Type)],
    budget: &Budget,
) -> Result<Vec<Val>, A::Error> {
    let (mut values, mut deferred) = (vec![None; fields.len()], Vec::new());
    let duplicate = |key: &str| Error::custom(format_args!("duplicate field `{key}`"));
    while let Some(key) = object.next_key::<String>()? {
        match position(fields.iter().map(|field| field.0), &key) {
            Some(index) if budget.defers_loose_keys && fields[index].0 != key => {
                budget.count(key.len())?;
                deferred.push((index, key, object.next_value::<&RawValue>()?));
            }
            Some(index) if values[index].is_some() => return Err(duplicate(&key)),
            Some(index) => values[index] = Some(object.next_value_seed(Seed(&fields[index].1, budget.clone()))?),
            None => _ = object.next_value::<IgnoredAny>()?,
        }
    }
    if deferred.extract_if(.., |(index, ..)| values[*index].is_some()).count() > 0 {
        budget.has_passed_over_key.set(true);
    }
    for (index, key, json) in deferred {
        let value = Seed(&fields[index].1, budget.clone()).deserialize(json);
        let value = value.map_err(|error| Error::custom(format_args!("field `{key}`: {error} of its value")))?;
        if values[index].replace(value).is_some() {
            return Err(duplicate(&key));
        }
    }
    let complete = |(value, (name, ty)): (Option<Val>, &(&str, Type))| {
        budget.count(name.len())?;
        let value = value.or(matches!(ty, Type::Option(_)).then_some(Val::Option(None)));
        value.ok_or_else(|| Error::custom(format_args!("missing field `{name}`")))
    };
    values.into_iter().zip(fields).map(complete).collect()
}

struct Parameters<'a>(&'a [(String, Type)], Budget);

impl<'de> DeserializeSeed<'de> for Parameters<'_> {
    type Value = Vec<Val>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Vec<Val>, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Parameters<'_> {
    type Value = Vec<Val>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "an array or an object with {}",
            list(&self.0.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>())
        )
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<Val>, A::Error> {
        read_items(items, self.0.iter().map(|(_, ty)| ty.clone()), &self.1)
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Vec<Val>, A::Error> {
        read_fields(object, &self.0.iter().map(|(name, ty)| (&**name, ty.clone())).collect::<Vec<_>>(), &self.1)
    }
}

struct Seed<'a>(&'a Type, Budget);

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Val;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Val, D::Error> {
        self.1.count(0)?;
        match self.0 {
            Type::Bool => Deserialize::deserialize(from).map(Val::Bool),
            Type::S8 => Deserialize::deserialize(from).map(Val::S8),
            Type::U8 => Deserialize::deserialize(from).map(Val::U8),
            Type::S16 => Deserialize::deserialize(from).map(Val::S16),
            Type::U16 => Deserialize::deserialize(from).map(Val::U16),
            Type::S32 => Deserialize::deserialize(from).map(Val::S32),
            Type::U32 => Deserialize::deserialize(from).map(Val::U32),
            Type::S64 => Deserialize::deserialize(from).map(Val::S64),
            Type::U64 => Deserialize::deserialize(from).map(Val::U64),
            Type::Float32 => Deserialize::deserialize(from).map(Val::Float32),
            Type::Float64 => Deserialize::deserialize(from).map(Val::Float64),
            Type::Char => Deserialize::deserialize(from).map(Val::Char),
            Type::String => Deserialize::deserialize(from).map(Val::String),
            Type::Option(_) => from.deserialize_option(self),
            Type::List(_) | Type::Tuple(_) | Type::Flags(_) => from.deserialize_seq(self),
            Type::Record(_) => from.deserialize_map(self),
            Type::Variant(_) | Type::Enum(_) | Type::Result(_) => from.deserialize_any(self),
            _ => Err(Error::custom("JSON cannot hold a resource or a stream")),
        }
    }
}

impl Seed<'_> {
    /// The names of a type's cases, and the type of what each holds.
    fn cases(&self) -> Vec<(&str, Option<Type>)> {
        match self.0 {
            Type::Variant(ty) => ty.cases().map(|case| (case.name, case.ty)).collect(),
            Type::Enum(ty) => ty.names().map(|name| (name, None)).collect(),
            Type::Result(ty) => vec![("Ok", ty.ok()), ("Err", ty.err())],
            _ => Vec::new(),
        }
    }

    /// `read` is given the type of what the case holds.
    fn case<E: Error>(
        &self,
        given: &str,
        read: impl FnOnce(Option<&Type>) -> Result<Option<Val>, E>,
    ) -> Result<Val, E> {
        let cases = self.cases();
        let names = cases.iter().map(|case| case.0);
        let index = position(names.clone(), given).ok_or_else(|| unknown("case", given, names))?;
        let (name, ty) = &cases[index];
        self.1.count(name.len())?;
        let value = read(ty.as_ref())?.map(Box::new);
        Ok(match self.0 {
            Type::Enum(_) => Val::Enum((*name).to_owned()),
            Type::Result(_) => Val::Result(if index == 0 { Ok(value) } else { Err(value) }),
            _ => Val::Variant((*name).to_owned(), value),
        })
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Val;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Type::List(_) | Type::Tuple(_) => "an array",
            Type::Flags(_) => "an array of the names of flags",
            Type::Record(_) => "an object",
            Type::Enum(_) => "the name of a case",
            _ => "the name of a case, or an object with that as its only key",
        })
    }

    fn visit_none<E: Error>(self) -> Result<Val, E> {
        Ok(Val::Option(None))
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Val, D::Error> {
        let Type::Option(option) = self.0 else { return Err(Error::custom("it is not an option")) };
        Seed(&option.ty(), self.1).deserialize(from).map(|value| Val::Option(Some(value.into())))
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Val, E> {
        let needs_value = || E::custom(format_args!("the case holds a value, so write {{\"{name}\": ...}}"));
        self.case(name, |ty| ty.map_or(Ok(None), |_| Err(needs_value())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Val, A::Error> {
        match self.0 {
            Type::List(list) => {
                let ty = list.ty();
                let values = std::iter::from_fn(|| items.next_element_seed(Seed(&ty, self.1.clone())).transpose());
                values.collect::<Result<_, _>>().map(Val::List)
            }
            Type::Tuple(tuple) => read_items(items, tuple.types(), &self.1).map(Val::Tuple),
            Type::Flags(flags) => {
                let (names, mut is_set): (Vec<_>, _) = (flags.names().collect(), vec![false; flags.names().len()]);
                while let Some(given) = items.next_element::<String>()? {
                    is_set[position(names.iter().copied(), &given)
                        .ok_or_else(|| unknown("flag", &given, flags.names()))?] = true;
                }
                let set = names.into_iter().zip(is_set).filter(|&(_, is_set)| is_set);
                set.map(|(name, _)| self.1.count(name.len()).map(|()| name.to_owned()))
                    .collect::<Result<_, _>>()
                    .map(Val::Flags)
            }
            _ => Err(Error::invalid_type(serde::de::Unexpected::Seq, &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Val, A::Error> {
        if let Type::Record(record) = self.0 {
            let fields: Vec<_> = record.fields().map(|field| (field.name, field.ty)).collect();
            let values = read_fields(object, &fields, &self.1)?;
            return Ok(Val::Record(fields.iter().map(|field| field.0.to_owned()).zip(values).collect()));
        }
        let not_one_key = || A::Error::custom("expected an object whose only key is the name of a case");
        let name: String = object.next_key()?.ok_or_else(not_one_key)?;
        let value = self.case(&name, |ty| match ty {
            Some(ty) => object.next_value_seed(Seed(ty, self.1.clone())).map(Some),
            None => object.next_value().map(|()| None),
        })?;
        object.next_key::<IgnoredAny>()?.map_or(Ok(value), |_| Err(not_one_key()))
    }
}
