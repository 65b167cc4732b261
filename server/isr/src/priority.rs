/// Leaves most of the processor to the threads that serve visitors, for as long as this thread lives. Beside
/// one that is never idle, it gets about a seventh at 8 and a thirtieth at 15.
pub fn step_back(niceness: i32) {
    // Elsewhere it would be the whole process that steps back.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(niceness);
    #[cfg(not(target_os = "linux"))]
    let _ = niceness;
}
