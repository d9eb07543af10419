//! A WASI program without the SDK. Its arguments are steps; each prints what it found, or the kind of its error.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Write};
use std::time::{Duration, SystemTime};

unsafe extern "C" {
    fn read(fd: i32, into: *mut u8, len: usize) -> isize;
}

fn step(name: &str, mut argument: impl FnMut() -> String) -> io::Result<String> {
    let done = |()| "done".to_owned();
    let number = |text: String| text.parse::<u64>().map_err(io::Error::other);
    match name {
        "say" => Ok(argument()),
        "warn" => writeln!(io::stderr(), "{}", argument()).map(done),
        "cat" => io::copy(&mut io::stdin(), &mut io::stdout()).map(|count| format!("[{count}]")),
        "line" => io::stdin().lock().lines().next().unwrap_or(Ok("no line".to_owned())),
        "read-nothing" => {
            // SAFETY: no byte is written.
            Ok(unsafe { read(0, [].as_mut_ptr(), 0) }.to_string())
        }
        "env" => Ok(format!("{:?}", std::env::vars().collect::<Vec<_>>())),
        "read" => fs::read_to_string(argument()),
        "write" => fs::write(argument(), argument()).map(done),
        "append" => File::options().append(true).open(argument())?.write_all(argument().as_bytes()).map(done),
        "rename" => fs::rename(argument(), argument()).map(done),
        "size" => fs::metadata(argument()).map(|metadata| metadata.len().to_string()),
        "count" => {
            fs::read_dir(argument())?.try_fold(0, |count, entry| entry.map(|_| count + 1)).map(|n| n.to_string())
        }
        "remove" => fs::remove_file(argument()).map(done),
        "mkdir" => fs::create_dir(argument()).map(done),
        #[expect(deprecated, reason = "it is the only stable way on WASI")]
        "link" => fs::soft_link(argument(), argument()).map(done),
        "list" => fs::read_dir(argument())
            .map(|entries| format!("{:?}", entries.flatten().map(|it| it.file_name()).collect::<Vec<_>>())),
        "sparse" => File::create(argument())?.set_len(number(argument())?).map(done),
        "fill" => io::copy(&mut io::repeat(1), &mut File::create(argument())?).map(|count| count.to_string()),
        "fill-unlinked" => {
            let path = argument();
            let mut file = File::create(&path)?;
            fs::remove_file(path).and_then(|()| io::copy(&mut io::repeat(1), &mut file)).map(|count| count.to_string())
        }
        "litter" => (0..).try_for_each(|index| File::create(format!("/{index}")).map(drop)).map(done),
        "connect" => std::net::TcpStream::connect(argument()).map(|_| "connected".to_owned()),
        "sleep" => number(argument()).map(Duration::from_millis).map(std::thread::sleep).map(done),
        "time" => SystemTime::UNIX_EPOCH.elapsed().map(|time| time.as_secs().to_string()).map_err(io::Error::other),
        "hash" => Ok(RandomState::new().hash_one(0).to_string()),
        "exit" => std::process::exit(number(argument())? as i32),
        _ => panic!("there is no step `{name}`"),
    }
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    while let Some(name) = arguments.next() {
        let result = step(&name, || arguments.next().unwrap_or_default());
        println!("{}", result.unwrap_or_else(|error| format!("error: {:?}", error.kind())));
    }
}
