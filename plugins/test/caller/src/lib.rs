//! A plugin that calls its host.

use wexec_guest::{Bytes, HostError, export, host_fn};

#[host_fn]
extern "Rust" {
    fn lookup(key: String) -> Result<Option<String>, HostError>;
    fn repeat(data: u8, times: usize) -> Result<Bytes, HostError>;
}

#[export]
fn ask(key: String) -> Result<Option<String>, HostError> {
    lookup(key)
}

#[export]
fn pester(times: u32) -> Result<(), HostError> {
    (0..times).try_for_each(|_| lookup(String::new()).map(drop))
}

#[export]
fn measure(times: usize) -> Result<usize, HostError> {
    Ok(repeat(7, times)?.iter().filter(|&&byte| byte == 7).count())
}

#[cfg(test)]
mod tests {
    use wexec_guest::testing::set_host_fn;

    #[test]
    fn a_test_stands_in_for_the_host() {
        assert!(super::ask("a".to_owned()).unwrap_err().to_string().contains("set_host_fn"));
        set_host_fn("lookup", |key: String| Ok(Some(key.repeat(2))));
        assert_eq!(super::ask("a".to_owned()), Ok(Some("aa".to_owned())));
    }
}
