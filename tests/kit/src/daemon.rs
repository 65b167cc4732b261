use std::{
    ffi::OsStr,
    net::{TcpListener, TcpStream},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    time::{Duration, Instant},
};

use nix::unistd::{Uid, User};

/// Finds a program on the `PATH` or where Debian puts servers. A missing one fails the test.
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let postgres = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    (postgres.chain(std::env::split_paths(&path)).chain(["/usr/sbin".into()]))
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
        .unwrap_or_else(|| panic!("{name} is not installed; `./dev test` installs it"))
}

/// A port below the range that the kernel hands out, so that nothing takes it before its server does.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 20) as u16 * 500;
    std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("the search has no end")
}

/// A server that ends when this is dropped, and also when the test process dies.
pub struct Daemon(Child);

impl Daemon {
    /// A folder that a daemon can write to, whichever user it runs as.
    pub fn folder() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        folder
    }

    /// A command that does not run as root, which PostgreSQL refuses.
    pub(crate) fn unprivileged(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if Uid::effective().is_root() {
            let nobody = User::from_name("nobody").unwrap().expect("there is a user nobody");
            command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
        }
        command.current_dir("/");
        command
    }

    /// Starts a program, and waits until it listens on `port`.
    pub fn start(name: &str, arguments: &[&str], port: u16) -> Self {
        Self::supervised(name, arguments, port, "TERM", None)
    }

    pub(crate) fn supervised(
        name: &str,
        arguments: &[&str],
        port: u16,
        signal: &str,
        litter: Option<&Path>,
    ) -> Self {
        // The shell waits for its input to close, which it does however the test process ends.
        let script =
            format!(r#""$@" & read -r _; kill -{signal} $!; wait; [ -z "$0" ] || rm -rf "$0" 2>/dev/null"#);
        let mut command = Self::unprivileged("sh");
        command.args(["-c", &script]).arg(litter.unwrap_or(Path::new(""))).arg(program(name)).args(arguments);
        let daemon =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let deadline = Instant::now() + crate::DEADLINE;
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(Instant::now() < deadline, "{name} {arguments:?} did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}
