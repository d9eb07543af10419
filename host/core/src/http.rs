//! The client behind guests' requests, or without the feature `http` a stand-in that refuses them.

#[cfg(feature = "http")]
pub(crate) use wexec_http::{Access, Account, Allowance, Client, Settings, Traffic};

#[cfg(not(feature = "http"))]
pub(crate) use absent::{Access, Account, Allowance, Client, Settings, Traffic};

#[cfg(not(feature = "http"))]
#[expect(dead_code, reason = "it has the fields that the core sets")]
mod absent {
    use bytes::Bytes;
    use std::sync::Arc;
    use std::time::Duration;
    use wexec_wire::http::Kind;

    #[derive(Clone, Default)]
    pub(crate) struct Settings {}

    impl Settings {
        pub(crate) fn names_files(&self) -> bool {
            false
        }

        pub(crate) fn placeholders(&self) -> impl Iterator<Item = (&String, String)> {
            std::iter::empty()
        }
    }

    #[derive(Clone, Default)]
    pub(crate) struct Client {}

    impl Client {
        pub(crate) fn grant(&self, _: Option<Arc<str>>, _: &Settings) -> Result<Access, String> {
            Ok(Access {})
        }
    }

    #[derive(Clone, Default)]
    pub(crate) struct Access {}

    impl Access {
        pub(crate) fn has_hosts(&self) -> bool {
            false
        }

        pub(crate) fn describe(&self) -> String {
            String::new()
        }

        pub(crate) fn start(
            &self,
            _: Bytes,
            _: Arc<Account>,
            _: impl Future,
            reply: impl FnOnce((Result<Vec<Bytes>, String>, Duration)),
        ) {
            let why = "the guest has no network, since its host was built without wexec's feature `http`";
            reply((Err(Kind::Denied.because(why).to_string()), Duration::ZERO));
        }
    }

    #[derive(Clone, Copy)]
    pub(crate) struct Allowance {
        pub(crate) requests: u64,
        pub(crate) response: u64,
        pub(crate) memory: u64,
    }

    #[derive(Default)]
    pub(crate) struct Traffic {
        pub(crate) requests: u64,
        pub(crate) sent: u64,
        pub(crate) received: u64,
    }

    pub(crate) struct Account;

    impl Account {
        pub(crate) fn new(_: Allowance) -> Arc<Self> {
            Arc::new(Self)
        }

        pub(crate) fn traffic(&self) -> Traffic {
            Traffic::default()
        }
    }
}
