//! The flags that only scripts have.

use crate::exit::Failure;
use std::path::PathBuf;
use wexec::{Language, LoadError, PluginBuilder};
use wexec_front::registry::{language, runs_in};

#[derive(Clone, clap::Args)]
pub(crate) struct ScriptFlags {
    /// Run scripts in this engine, such as `python-science` for numpy and pandas
    #[arg(long, value_name = "NAME", value_parser = engine_name)]
    pub(crate) engine: Option<String>,
    /// Let a script import what `pip install --target DIR` or `npm install --prefix DIR` has left there
    #[arg(long, value_name = "DIR")]
    pub(crate) packages: Vec<PathBuf>,
    /// Import these modules once, and start each script from there
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = module_name)]
    pub(crate) preload: Vec<String>,
    /// Pass a script's values as tagged JSON, which also holds bytes, sets, dates and the like
    #[arg(long)]
    pub(crate) rich_values: bool,
    /// Once they are [sorted](ScriptFlags::sorted): those of `preload` that are Python's. The rest are JavaScript's.
    #[arg(skip)]
    for_python: Option<Vec<String>>,
}

fn language_of(engine: &str) -> Option<Language> {
    [Language::Python, Language::JavaScript].into_iter().find(|&language| runs_in(language, engine))
}

fn engine_name(text: &str) -> Result<String, &'static str> {
    language_of(text).map(|_| text.to_owned()).ok_or("write a name that `wexec engine list` shows")
}

fn module_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_.-/@:".contains(it));
    let is_whole = !(name.ends_with('.') || name.contains(".."));
    (is_name && is_whole)
        .then(|| name.to_owned())
        .ok_or("write modules as `import` names them, such as `statistics,dateutil.parser`")
}

impl ScriptFlags {
    /// For a run that has one module, of this name.
    pub(crate) fn require_script(&self, name: &str) -> Result<(), Failure> {
        let is_any_set =
            self.engine.is_some() || !self.packages.is_empty() || !self.preload.is_empty() || self.rich_values;
        match (Language::of_path(name), &self.engine) {
            (None, _) if is_any_set => Err(Failure::usage(format!(
                "`--engine`, `--packages`, `--preload` and `--rich-values` are for scripts, which `{name}` is not"
            ))),
            (Some(language), Some(engine)) if !runs_in(language, engine) => {
                Err(Failure::usage(format!("`{engine}` is no engine for {language}, which `{name}` is written in")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn apply(&self, plugin: PluginBuilder) -> PluginBuilder {
        let is_python = language(&plugin) == Some(Language::Python);
        let is_own = |name: &&String| self.for_python.as_ref().is_none_or(|names| names.contains(name) == is_python);
        self.with_imports(plugin).preload(self.preload.iter().filter(is_own)).rich_values(self.rich_values)
    }

    /// In a run that may have modules of any kind, the engine is only for the scripts of its language.
    fn with_imports(&self, plugin: PluginBuilder) -> PluginBuilder {
        let fits = |engine: &&String| language(&plugin).is_some_and(|language| runs_in(language, engine));
        let engine = self.engine.as_ref().filter(|engine| self.for_python.is_none() || fits(engine));
        let plugin = engine.into_iter().fold(plugin, PluginBuilder::engine);
        self.packages.iter().fold(plugin, PluginBuilder::packages)
    }

    /// For a run that may have scripts of both languages. A module is Python's if that can import it, or else JavaScript's.
    ///
    /// `script` starts to describe an empty script.
    pub(super) fn sorted(&self, script: impl Fn(Language) -> PluginBuilder) -> Result<Self, Failure> {
        let with = |names| Self { for_python: Some(names), ..self.clone() };
        let load = |language, names: &[String]| {
            with(Vec::new()).with_imports(script(language)).preload(names).load().map(drop)
        };
        if let Some(language) = self.engine.as_deref().and_then(language_of) {
            load(language, &[])?;
        }
        if self.preload.is_empty() || load(Language::Python, &self.preload).is_ok() {
            return Ok(with(self.preload.clone()));
        }
        if load(Language::JavaScript, &self.preload).is_ok() {
            return Ok(with(Vec::new()));
        }
        let mut for_python = Vec::new();
        for name in self.preload.chunks(1) {
            let Err(in_python) = load(Language::Python, name) else {
                for_python.extend_from_slice(name);
                continue;
            };
            match (in_python, load(Language::JavaScript, name)) {
                (_, Ok(())) => {}
                (LoadError::NoEngine { .. }, Err(error)) | (error, Err(LoadError::NoEngine { .. })) => {
                    return Err(error.into());
                }
                (in_python, Err(other)) => {
                    return Err(Failure::usage(format!("in Python, {in_python}\nin JavaScript, {other}")));
                }
            }
        }
        Ok(with(for_python))
    }
}
