//! The paths of a job's files. Whoever gets such a file may write it to that path, on any system.

/// Windows takes these for devices, in any case and with any extension. So it does `COM` and `LPT` with a digit.
const DEVICES: [&str; 6] = ["AUX", "CON", "CONIN$", "CONOUT$", "NUL", "PRN"];

/// Whether `path` is relative, and stays inside the folder that it starts from where only `/` is special.
pub fn is_relative(path: &str) -> bool {
    path.split('/').all(|part| !part.is_empty() && part != ".." && !part.contains('\0'))
}

/// Checks that `path` names a file inside the folder that it starts from, on every system.
pub fn check_path(path: &str) -> Result<(), &'static str> {
    let parts = || path.split(['/', '\\']);
    // Windows drops the spaces at the end of a name.
    if !is_relative(path) || path.starts_with('\\') || parts().any(|part| part.trim_end_matches(' ') == "..") {
        Err("is not a relative path that stays inside the scratch folder")
    } else if path.contains(':') {
        Err("has a `:`, which on Windows names a drive or a stream")
    } else if parts().any(is_device) {
        Err("has a name that on Windows is that of a device")
    } else {
        Ok(())
    }
}

fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ');
    let is_port = |(kind, number): (&str, &str)| {
        let is_digit = number.parse().is_ok_and(|digit| matches!(digit, '0'..='9' | '¹' | '²' | '³'));
        is_digit && (kind.eq_ignore_ascii_case("COM") || kind.eq_ignore_ascii_case("LPT"))
    };
    DEVICES.iter().any(|device| stem.eq_ignore_ascii_case(device)) || stem.split_at_checked(3).is_some_and(is_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_must_be_harmless_on_every_system() {
        for path in ["a", "./a", "a/b.txt", r"a\b", "..a", "a..", "...", "console", "com10", "a.con", "lpt", "né/ü²"]
        {
            assert_eq!(check_path(path), Ok(()), "{path}");
        }
        for (cause, paths) in [
            (
                "relative",
                &["", "/a", "a//b", "../a", r"..\a", r"a\..\..\b", r"a/..\b", ".. /a", r"\a", r"\\host\a"][..],
            ),
            ("`:`", &["C:a", r"C:\a", "c:/a", "a:stream", "a/b::$DATA"]),
            ("device", &["NUL", "con.txt", "a/Aux.tar.gz", r"a\prn\b", "nul .txt", "COM1", "lpt³.a", "CONOUT$"]),
        ] {
            paths.iter().for_each(|path| assert!(check_path(path).is_err_and(|it| it.contains(cause)), "{path}"));
        }
    }
}
