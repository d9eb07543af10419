//! The tools `run_python` and `run_javascript`, each of whose calls is a step of a session.

use crate::service::{Cause, Kind, OpenSession, Place, Refusal, Service, Tenant};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::handler::server::common::schema_for_type;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ResourceContents, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeSet;
use tokio::sync::OnceCell;
use wexec_core::{Language, Limits, Snippet, Status};
use wexec_front::bindings::lock;

const TOOLS: [(&str, Language); 2] = [("run_python", Language::Python), ("run_javascript", Language::JavaScript)];
/// How many new files a result has, and how large each may be. It only names the others.
const MAX_FILES: usize = 8;
const MAX_IMAGE: usize = 4 << 20;
const MAX_FILE: usize = 256 << 10;
/// What a path cannot have in a URI.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const IMAGES: [(&str, &str); 5] =
    [("gif", "image/gif"), ("jpeg", "image/jpeg"), ("jpg", "image/jpeg"), ("png", "image/png"), ("webp", "image/webp")];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The code to run.
    code: String,
    /// The session of an earlier result, to go on with its variables and files. Leave it out to start afresh.
    #[serde(default)]
    #[schemars(with = "String")]
    session: Option<String>,
}

/// The description of each tool, once a session has given it.
#[derive(Default)]
pub(super) struct CodeTools([OnceCell<String>; 2]);

pub(super) fn language_of(tool: &str) -> Option<Language> {
    TOOLS.iter().find(|(name, _)| *name == tool).map(|&(_, language)| language)
}

impl CodeTools {
    /// A language whose engine is missing has no tool.
    pub(super) async fn list(&self, service: &Service, tenant: &Tenant) -> Vec<Tool> {
        let mut tools = Vec::new();
        for ((name, language), description) in TOOLS.into_iter().zip(&self.0) {
            match description.get_or_try_init(|| describe(service, tenant, language)).await {
                Ok(description) => tools.push(Tool::new(name, description.clone(), schema_for_type::<Arguments>())),
                Err(refusal) => tracing::warn!("there is no tool `{name}`: {}", refusal.message),
            }
        }
        tools
    }
}

async fn describe(service: &Service, tenant: &Tenant, language: Language) -> Result<String, Refusal> {
    let mut text = service.unlisted_session(tenant, Kind { language, engine: None }).await?.describe();
    text += "\n\nEach result names its `session`. Pass that to the next call, or that starts with no variables and files. \
             New files and images in the working folder come back with the result.";
    let limits = service.ceilings().or(Limits::BUILT_IN);
    text.extend(limits.timeout.value().map(|time| format!(" A call may take {time:?}.")));
    text.extend(limits.memory.value().map(|bytes| format!(" It has {} of memory.", ByteSize(bytes))));
    let packages = if language == Language::Python { &service.packages.python } else { &service.packages.javascript };
    text += " Nothing can be installed.";
    if !packages.is_empty() {
        text += &format!(" These packages are there: {:.2000}.", Vec::from_iter(packages.clone()).join(", "));
    }
    Ok(text)
}

pub(super) async fn call(
    service: &Service,
    tenant: &Tenant,
    place: &Place,
    language: Language,
    arguments: JsonObject,
) -> Result<CallToolResult, Refusal> {
    let Arguments { code, session } =
        serde_json::from_value(arguments.into()).map_err(|why| Cause::InvalidRequest.because(why))?;
    let (open, before) = match session.filter(|id| !id.is_empty()) {
        None => (service.start_session(tenant, Kind { language, engine: None }, true).await?, Vec::new()),
        Some(id) => {
            let advise = |it: Refusal| it.cause.because(format!("{}; leave `session` out to start one", it.message));
            let open = service.open_session(tenant, &id).await.map_err(advise)?;
            if (open.language() == Language::Python) != (language == Language::Python) {
                return Err(advise(Cause::InvalidRequest.because(format!("that session runs {}", open.language()))));
            }
            let files = open.session().list_files_async().await.unwrap_or_default();
            (open, files)
        }
    };
    let step = service.run_step(place, &open, &Snippet::new(code), Limits::default()).await;
    let (text, status) = (step.text(), step.outcome().status());
    let mut content = vec![ContentBlock::text(if text.is_empty() { "(no output)" } else { &text })];
    content.extend(new_files(&open, before.into_iter().collect()).await);
    content.push(ContentBlock::text(format!("session: {}", open.id)));
    let mut result =
        if status == Status::Ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = Some(json!({"session": open.id, "status": status.as_str(), "text": text}));
    Ok(result)
}

/// Those that it has shown lately count as new if they have changed.
async fn new_files(open: &OpenSession, before: BTreeSet<String>) -> Vec<ContentBlock> {
    let (mut blocks, mut left_out, mut shown) = (Vec::new(), Vec::new(), lock(&open.shown).clone());
    for path in open.session().list_files_async().await.unwrap_or_default() {
        let known = shown.iter().position(|(other, _)| *other == path);
        if before.contains(&path) && known.is_none() {
            continue;
        }
        let is_read = known.is_some() || blocks.len() + left_out.len() < MAX_FILES;
        let contents = if is_read { open.session().read_file_async(&path).await.ok().flatten() } else { None };
        let hash = contents.as_ref().map(|contents| blake3::hash(contents));
        if known.is_some_and(|index| Some(shown[index].1) == hash) {
            continue;
        }
        shown.retain(|(other, _)| *other != path);
        match contents.and_then(|contents| block_of(&open.id, &path, &contents)).zip(hash) {
            Some((block, hash)) => {
                blocks.push(block);
                shown.push((path, hash));
            }
            None => left_out.push(path),
        }
    }
    *lock(&open.shown) = shown.split_off(shown.len().saturating_sub(MAX_FILES));
    let names = left_out.join(", ");
    blocks.extend(
        (!names.is_empty()).then(|| ContentBlock::text(format!("New files that are not shown: {names:.2000}"))),
    );
    blocks
}

fn block_of(session: &str, path: &str, contents: &[u8]) -> Option<ContentBlock> {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    if let Some((_, kind)) = IMAGES.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)) {
        return (contents.len() <= MAX_IMAGE).then(|| ContentBlock::image(BASE64_STANDARD.encode(contents), *kind));
    }
    let path = utf8_percent_encode(path, ESCAPED);
    let uri = format!("wexec://{session}/{path}");
    (contents.len() <= MAX_FILE).then(|| {
        ContentBlock::resource(match str::from_utf8(contents) {
            Ok(text) => ResourceContents::text(text, uri),
            Err(_) => ResourceContents::blob(BASE64_STANDARD.encode(contents), uri),
        })
    })
}
