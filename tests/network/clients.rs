//! Each kind of guest behind one call: an order goes in, and a status, a header and a body come out.

use crate::fixture::*;
use wexec::{Outcome, Payload, PluginBuilder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sdk,
    Extism,
    Component,
    Fetch,
    /// With the name of its function in `client.py`.
    Python(&'static str),
}

pub struct Client {
    kind: Kind,
    pub plugin: Plugin,
}

pub fn get(url: String) -> Value {
    json!({"method": "GET", "url": url, "headers": {}, "body": "", "timeout": null})
}

pub fn with(mut order: Value, changes: Value) -> Value {
    order.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    order
}

/// Reads the body of a response of `/echo`.
pub fn echoed(response: &Value) -> Value {
    serde_json::from_str(response["body"].as_str().unwrap()).unwrap()
}

impl Kind {
    pub fn builder(self, pool: &Pool) -> PluginBuilder {
        let script = |language, name: &str| {
            build_engine(language);
            pool.plugin(root().join("tests/data/guests").join(name))
        };
        let builder = match self {
            Self::Sdk => pool.plugin(guest("client")),
            Self::Extism => pool.plugin(guest("for_extism")),
            Self::Component => pool.plugin(component("component-client")),
            Self::Fetch => script(Language::JavaScript, "client.js"),
            Self::Python("with_urllib" | "with_http_client") => script(Language::Python, "client.py"),
            Self::Python(function) => {
                let package =
                    if function == "with_requests" { "requests" } else { "httpx,httpcore,anyio._backends._asyncio" };
                script(Language::Python, "client.py").packages(python_clients()).preload(package.split(','))
            }
        };
        builder.limits(Limits::default().timeout(2 * PATIENCE))
    }

    pub fn load(self, builder: PluginBuilder) -> Client {
        Client { kind: self, plugin: builder.load().unwrap() }
    }
}

impl Client {
    pub fn run(&self, order: &Value, limits: Limits) -> Outcome<Payload> {
        let name = match self.kind {
            Kind::Component => return self.plugin.command().stdin(order.to_string()).untyped().limits(limits).run(),
            Kind::Sdk | Kind::Extism => "fetch",
            Kind::Fetch => "withFetch",
            Kind::Python(name) => name,
        };
        self.plugin.function::<Value, Payload>(name).unwrap().job(order).limits(limits).run()
    }

    #[track_caller]
    pub fn fetch(&self, order: Value) -> Value {
        response_of(&self.run(&order, Limits::default()))
    }

    /// Returns all that the job has said.
    #[track_caller]
    pub fn refusal(&self, order: Value, limits: Limits) -> String {
        let outcome = self.run(&order, limits);
        let is_guests_own = matches!(outcome.status(), Status::Error | Status::Exit | Status::Trap);
        assert!(is_guests_own, "{order}: {}: {:.500}", outcome.status(), all_text(&outcome));
        all_text(&outcome)
    }
}

#[track_caller]
pub fn response_of(outcome: &Outcome<Payload>) -> Value {
    assert_eq!(outcome.status(), Status::Ok, "{}", all_text(outcome));
    serde_json::from_slice(&[outcome.result().unwrap().as_bytes(), outcome.stdout()].concat()).unwrap()
}

fn all_text(outcome: &Outcome<Payload>) -> String {
    let stderr = String::from_utf8_lossy(outcome.stderr());
    format!("{}\n{}\n{stderr}", outcome.error_message().unwrap_or_default(), outcome.backtrace().unwrap_or_default())
}
