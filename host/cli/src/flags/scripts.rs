//! The flags that only scripts have.

use crate::exit::Failure;
use std::path::PathBuf;
use wexec::{Language, LoadError, PluginBuilder};
use wexec_front::registry::language;

#[derive(Clone, clap::Args)]
pub(crate) struct ScriptFlags {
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
        if !(self.packages.is_empty() && self.preload.is_empty() && !self.rich_values)
            && Language::of_path(name).is_none()
        {
            return Err(Failure::usage(format!(
                "`--packages`, `--preload` and `--rich-values` are for scripts, which `{name}` is not"
            )));
        }
        Ok(())
    }

    pub(super) fn apply(&self, plugin: PluginBuilder) -> PluginBuilder {
        let is_python = language(&plugin) == Some(Language::Python);
        let is_own = |name: &&String| self.for_python.as_ref().is_none_or(|names| names.contains(name) == is_python);
        self.with_packages(plugin).preload(self.preload.iter().filter(is_own)).rich_values(self.rich_values)
    }

    fn with_packages(&self, plugin: PluginBuilder) -> PluginBuilder {
        self.packages.iter().fold(plugin, PluginBuilder::packages)
    }

    /// For a run that may have scripts of both languages. A module is Python's if that can import it, or else JavaScript's.
    ///
    /// `script` starts to describe an empty script.
    pub(super) fn sorted(&self, script: impl Fn(Language) -> PluginBuilder) -> Result<Self, Failure> {
        let load = |language, names: &[String]| self.with_packages(script(language)).preload(names).load().map(drop);
        let with = |names| Self { for_python: Some(names), ..self.clone() };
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
