//! What has to hold on every operating system, each in its own way.

use crate::fixture::*;
use std::process::Command;

#[test]
fn doctor_the_warning_and_the_refusal_agree_with_the_layers_of_a_worker() {
    let layers: Vec<_> = pool(1).confinement().unwrap().layers().collect();
    let missing: Vec<_> = layers.iter().filter(|(_, is_on)| !is_on).map(|&(name, _)| name).collect();
    assert!(layers.len() >= 2 && (missing.is_empty() || is_emulated()), "{layers:?}");

    let report = wexec(&["doctor", "--json"]).finish().exits(i32::from(!missing.is_empty())).line();
    for (name, is_on) in layers {
        assert_eq!(report["checks"][name.to_lowercase().replace(' ', "_")]["ok"], is_on, "{report}");
    }
    let run = || wexec(&["run", &guest("tool"), "--scratch", "/"]);
    let warned = String::from_utf8(run().output().unwrap().stderr).unwrap();
    assert_eq!(warned.matches("less confined").count(), missing.len().min(1), "{warned}");
    let refused = run().arg("--require-confinement").finish().exits(if missing.is_empty() { 0 } else { 125 });
    [warned, refused.stderr].iter().for_each(|text| assert_mentions(text, &missing));
}

#[test]
fn no_file_of_a_job_has_a_path_that_any_system_takes_for_another_place() {
    let tool = pool(1).plugin(guest("tool")).scratch("/").load().unwrap();
    for (path, cause) in [
        (r"..\a", "stays inside"),
        (r"\a", "stays inside"),
        (r"C:\a", "drive"),
        ("a:b", "stream"),
        ("d/nul.txt", "device"),
    ] {
        for job in [tool.command().file(path, ""), tool.command().collect(path)] {
            let error = job.run().into_result().unwrap_err();
            assert_eq!(error.status(), Status::InvalidInput);
            assert_mentions(error, &[cause]);
        }
    }
}

#[test]
fn a_guest_cannot_hand_out_such_a_path() {
    let pool = pool(1);
    let tool = pool.plugin(guest("tool")).scratch("/").load().unwrap();
    for path in [r"..\a", "C:a", "con"] {
        let outcome =
            tool.command().args(["write", "/good", "1", "write", &format!("/{path}"), "2"]).collect("*").run();
        if outcome.stdout() == b"done\ndone\n" {
            assert_eq!(outcome.status(), Status::InvalidOutput);
            assert_mentions(outcome.error_message().unwrap(), &["cannot collect"]);
        } else {
            // Windows does not let it make the file.
            assert_eq!(outcome.files().collect::<Vec<_>>(), [("good", &b"1"[..])]);
        }
    }
    assert_eq!(pool.stats().restarts, 0);
}

#[test]
fn a_folder_is_granted_by_its_absolute_path() {
    let folder = folder();
    let (host, file) = (folder.path().to_str().unwrap(), write(&folder, "a", "granted"));
    let same =
        if cfg!(windows) { format!("/{}{}", file[..1].to_lowercase(), file[2..].replace('\\', "/")) } else { file };
    for (grant, path) in [(format!("{host}::/in"), "/in/a"), (host.to_owned(), &same)] {
        assert_eq!(
            wexec(&["run", &guest("tool"), "--dir", &grant, "--", "read", path]).finish().exits(0).stdout,
            "granted\n"
        );
    }
}

#[test]
fn the_cache_is_in_the_users_own_folder_and_no_spelling_of_that_can_be_granted() {
    let (folder, place) = (folder(), if cfg!(windows) { "wexec/cache" } else { ".cache/wexec" });
    let run = |flags: &[&str]| {
        let mut command = Command::new(binary());
        command.args(["run", &guest("tool")]).args(flags).env_remove("XDG_CACHE_HOME").env_remove("WEXEC_CACHE_DIR");
        command.envs(["HOME", "LOCALAPPDATA"].map(|name| (name, folder.path()))).finish()
    };
    run(&[]).exits(0);
    assert_eq!(folder.path().join(place).join("artifacts").read_dir().unwrap().count(), 1);
    let spellings = [place.to_owned(), place.to_uppercase()].map(|place| within(&folder, &place));
    for spelling in spellings.iter().filter(|path| std::path::Path::new(path).exists()) {
        assert_mentions(run(&["--dir-rw", &format!("{spelling}::/")]).exits(2).stderr, &["compile cache"]);
    }
}

#[test]
fn only_windows_needs_the_call_that_makes_a_worker_and_says_so() {
    #[cfg(windows)]
    if !is_in_own_process() {
        let test = "safety::platforms::only_windows_needs_the_call_that_makes_a_worker_and_says_so";
        let mut copy = Command::new(std::env::current_exe().unwrap());
        copy.args(["--exact", test]).envs([(WITHOUT_TAKING_OVER, "1"), (OWN_PROCESS, "1")]);
        return assert_mentions(copy.finish().exits(0).stdout, &["1 passed"]);
    } else {
        assert_mentions(Pool::new().unwrap_err(), &["take_over_if_worker", "worker_program"]);
        builder(1).worker_program(binary()).build().unwrap().confinement().unwrap();
    }
    wexec::take_over_if_worker();
    assert_eq!(pool(1).plugin_bytes(command("")).load().unwrap().command().run().status(), Status::Ok);
}
