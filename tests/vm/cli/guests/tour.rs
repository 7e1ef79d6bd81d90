// Uses arguments, the environment, streams, files and clocks. tour.c does the same.
use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{env, fs, io, process, thread};

fn main() {
    let arguments: String = env::args().skip(1).map(|text| format!("<{text}>")).collect();
    println!("{arguments}");
    for (name, value) in env::vars() {
        println!("{name}={value}");
    }

    io::copy(&mut io::stdin(), &mut fs::File::create("/data/copy.txt").unwrap()).unwrap();
    let entries = fs::read_dir("/data").unwrap();
    let paths: HashSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    for path in paths {
        println!("{}", fs::read_to_string(path).unwrap());
    }
    if fs::metadata("/data/..").is_err() {
        println!("confined");
    }

    let (start, pause) = (Instant::now(), Duration::from_millis(20));
    thread::sleep(pause);
    if start.elapsed() >= pause {
        println!("slept");
    }
    eprintln!("done");
    process::exit(3);
}
