//! Against wrk itself, Debian's Lua modules, and programs that read wrk's output.

mod parsers;
mod scripts;
mod summary;

/// A path within the folder that `.ci/steps/wrk` fills.
fn installed(path: &str) -> String {
    let folder = std::env::var("WRK_TEST_FILES").expect("run this through .ci/steps/wrk");
    format!("{folder}/{path}")
}
