//! Confines new threads and processes to some cores.

use crate::plan::Cores;

/// Calls `start` on a thread that is confined to `cores`. The threads and processes that it starts
/// inherit them, and the calling thread keeps its own. An error says why the cores cannot be had.
pub fn on_cores<T: Send>(
    cores: Option<&Cores>,
    start: impl FnOnce() -> T + Send,
) -> Result<T, String> {
    let Some(cores) = cores else { return Ok(start()) };
    std::thread::scope(|scope| scope.spawn(|| confine(cores).map(|()| start())).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(target_os = "linux")]
fn confine(cores: &Cores) -> Result<(), String> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    let mut wanted = CpuSet::new();
    cores.iter().for_each(|core| wanted.set(core));
    // The kernel silently leaves out the cores that it cannot give, unless that is all of them.
    let given = sched_setaffinity(None, &wanted).and_then(|()| sched_getaffinity(None));
    match cores.iter().find(|core| !given.is_ok_and(|given| given.is_set(*core))) {
        Some(core) => Err(format!(
            "core {core} does not exist here, or is outside this container; choose among those that 'taskset -cp $$' lists"
        )),
        None => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn confine(_cores: &Cores) -> Result<(), String> {
    Err("only Linux can pin to cores; drop it".into())
}
