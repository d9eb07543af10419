//! What has to be read from the text of errors, because the NATS server or its client library gives nothing else.

/// Whether an error of the server says that the user may not use a subject.
pub(super) fn is_denial(text: &str) -> bool {
    text.to_lowercase().contains("permissions violation")
}

/// Whether a denial is of a subject that only cleans up. What that would remove also expires.
pub(super) fn is_about_cleaning_up(denial: &str) -> bool {
    denial.contains(".DELETE.")
}

/// Whether an error in connecting is about a certificate. Not all of those have the kind `Tls`.
pub(super) fn is_about_a_certificate(text: &str) -> bool {
    text.to_lowercase().contains("certificate")
}

/// Whether an error in connecting says that the server hung up without a word.
pub(super) fn is_hang_up(text: &str) -> bool {
    text.contains("expected INFO, got nothing")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Read;
    use std::net::{Shutdown, TcpListener};

    const PUBLISH: &str = r#"Permissions Violation for Publish to "wexec.jobs.1""#;

    #[test]
    fn a_refused_subject_is_a_denial() {
        assert!(is_denial(PUBLISH) && !is_denial("Maximum Payload Violation"));
    }

    #[test]
    fn deleting_is_cleaning_up() {
        let delete = r#"Permissions Violation for Publish to "$JS.API.STREAM.MSG.DELETE.WEXEC_JOBS""#;
        assert!(is_about_cleaning_up(delete) && !is_about_cleaning_up(PUBLISH));
    }

    #[test]
    fn a_certificate_is_found_in_either_case() {
        assert!(is_about_a_certificate("IO error: invalid peer certificate: UnknownIssuer"));
        assert!(is_about_a_certificate("IO error: received fatal alert: CertificateRequired"));
        assert!(!is_about_a_certificate("IO error: Connection refused"));
    }

    #[test]
    fn a_server_that_closes_at_once_has_hung_up() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let _ = stream.shutdown(Shutdown::Write);
                let _ = stream.read_to_end(&mut Vec::new());
            }
        });
        let error = crate::runtime::runtime().unwrap().block_on(async_nats::connect(address)).unwrap_err();
        assert!(is_hang_up(&error.to_string()), "{error}");
    }
}
