//! `wexec engine`.

use crate::engines::{self, RECIPES, Recipe};
use crate::exit::{Exit, Failure};
use crate::flags::Host;
use crate::terminal;
use std::path::PathBuf;
use wexec_front::engines::Engines;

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
    /// Build engines with cargo, unless they are up to date; javascript also needs clang, and python-science needs CPython 3.14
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
    /// python, javascript, or python-science, which has numpy and pandas
    #[arg(required = true, value_name = "NAME", value_parser = recipe)]
    recipes: Vec<&'static Recipe>,
}

fn recipe(name: &str) -> Result<&'static Recipe, String> {
    RECIPES.iter().find(|recipe| recipe.name == name).ok_or_else(|| {
        let names: Vec<_> = RECIPES.iter().map(|recipe| format!("`{}`", recipe.name)).collect();
        format!("write one of {}", names.join(", "))
    })
}

impl Engine {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let engines = Engines::from_env()
            .ok_or_else(|| Failure::usage("there is no folder for engines; set `WEXEC_ENGINE_DIR` or `HOME`"))?;
        let shown = match self.action {
            Action::Add { chosen, force, build_dir } => {
                add(&engines, &chosen.recipes, force, build_dir)?;
                chosen.recipes
            }
            Action::List => RECIPES.iter().collect(),
            Action::Remove(Chosen { recipes }) => {
                for folder in recipes.iter().map(|recipe| engines.folder(recipe.name)).filter(|it| it.exists()) {
                    let cannot =
                        |error| Failure::internal(format_args!("cannot remove `{}`: {error}", folder.display()));
                    std::fs::remove_dir_all(&folder).map_err(cannot)?;
                }
                recipes
            }
        };
        for &Recipe { name, .. } in shown {
            let folder = engines.folder(name);
            let state = match (folder.exists(), engines.is_current(name)) {
                (_, true) => format!("ready in {}", folder.display()),
                (true, false) => format!("built by another release; update it with `wexec engine add {name}`"),
                (false, false) => format!("not built; add it with `wexec engine add {name}`"),
            };
            terminal::print(format!("{name:<10}  {state}\n"))?;
        }
        Ok(Exit::OK)
    }
}

fn add(engines: &Engines, chosen: &[&Recipe], force: bool, build_dir: Option<PathBuf>) -> Result<(), Failure> {
    let is_wanted = |name| chosen.iter().any(|recipe| recipe.name == name) && (force || !engines.is_current(name));
    let missing: Vec<_> = RECIPES.iter().filter(|recipe| is_wanted(recipe.name)).collect();
    missing.iter().copied().try_for_each(engines::check_tools)?;
    let (pool, temporary) = (Host::default().pool_for_one_job()?, tempfile::tempdir().map_err(Failure::internal)?);
    let lasting = engines.path().join(".build");
    for recipe in missing {
        let default = if recipe.is_slow { &lasting } else { temporary.path() };
        let work = std::path::absolute(build_dir.as_deref().unwrap_or(default)).map_err(Failure::usage)?;
        engines::add(engines, recipe, &work, &pool).inspect_err(|_| {
            if work == lasting {
                terminal::note(format_args!("wexec: the next try goes on from what is in `{}`", work.display()));
            }
        })?;
        // This checks it, and fills the compile cache.
        pool.interpreter(recipe.language).engine(recipe.name).load()?;
        if work == lasting {
            let _ = std::fs::remove_dir_all(work);
        }
    }
    Ok(())
}
