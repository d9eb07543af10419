//! `wexec engine`.

use crate::exit::{Exit, Failure};
use crate::flags::Host;
use crate::{engines, terminal};
use std::path::PathBuf;
use wexec::Language;
use wexec_front::engines::Engines;

const LANGUAGES: [Language; 2] = [Language::Python, Language::JavaScript];

/// Build, list or remove the engines that run Python and JavaScript
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec engine add python javascript
  WEXEC_ENGINE_DIR=/opt/wexec/engines wexec engine list")]
pub(crate) struct Engine {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build engines with cargo, unless they are up to date; JavaScript also needs clang
    Add {
        #[command(flatten)]
        chosen: Chosen,
        /// Build them even if they are up to date
        #[arg(long)]
        force: bool,
        /// Build in this folder, and keep it for next time [default: a temporary one]
        #[arg(long, value_name = "FOLDER")]
        build_dir: Option<PathBuf>,
    },
    /// Show which engines there are, and where
    List,
    /// Delete engines
    Remove(Chosen),
}

#[derive(clap::Args)]
struct Chosen {
    /// python or javascript
    #[arg(required = true, value_name = "LANGUAGE", value_parser = language)]
    languages: Vec<Language>,
}

fn language(text: &str) -> Result<Language, &'static str> {
    LANGUAGES.into_iter().find(|language| language.id() == text).ok_or("write `python` or `javascript`")
}

impl Engine {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let engines = Engines::from_env()
            .ok_or_else(|| Failure::usage("there is no folder for engines; set `WEXEC_ENGINE_DIR` or `HOME`"))?;
        let shown = match self.action {
            Action::Add { chosen, force, build_dir } => {
                add(&engines, &chosen.languages, force, build_dir)?;
                chosen.languages
            }
            Action::List => LANGUAGES.to_vec(),
            Action::Remove(Chosen { languages }) => {
                for folder in languages.iter().map(|&language| engines.folder(language)).filter(|it| it.exists()) {
                    let cannot =
                        |error| Failure::internal(format_args!("cannot remove `{}`: {error}", folder.display()));
                    std::fs::remove_dir_all(&folder).map_err(cannot)?;
                }
                languages
            }
        };
        for language in shown {
            let (name, folder) = (language.id(), engines.folder(language));
            let state = match (folder.exists(), engines::is_current(&engines, language)) {
                (_, true) => format!("ready in {}", folder.display()),
                (true, false) => format!("built by another release; update it with `wexec engine add {name}`"),
                (false, false) => format!("not built; add it with `wexec engine add {name}`"),
            };
            terminal::print(format!("{name:<10}  {state}\n"))?;
        }
        Ok(Exit::OK)
    }
}

fn add(engines: &Engines, languages: &[Language], force: bool, build_dir: Option<PathBuf>) -> Result<(), Failure> {
    let wanted =
        |language: &Language| languages.contains(language) && (force || !engines::is_current(engines, *language));
    let missing: Vec<_> = LANGUAGES.into_iter().filter(wanted).collect();
    missing.iter().try_for_each(|&language| engines::check_tools(language))?;
    let (pool, temporary) = (Host::default().pool_for_one_job()?, tempfile::tempdir().map_err(Failure::internal)?);
    let work = std::path::absolute(build_dir.as_deref().unwrap_or(temporary.path())).map_err(Failure::usage)?;
    for language in missing {
        engines::add(engines, language, &work, &pool)?;
        // This checks it, and fills the compile cache.
        pool.interpreter(language).load()?;
    }
    Ok(())
}
