//! Lua modules written in C, such as cjson, look for Lua's functions in the program that loads them.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let export = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => "-Wl,--export-dynamic-symbol=lua*",
        _ => "-rdynamic",
    };
    println!("cargo::rustc-link-arg-bins={export}");
}
