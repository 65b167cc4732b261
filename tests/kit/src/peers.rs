use tempfile::TempDir;

use crate::{Daemon, free_port};

pub struct Nats {
    pub port: u16,
    _daemon: Daemon,
}

impl Nats {
    pub fn start(arguments: &[&str]) -> Self {
        Self::on(free_port(), arguments)
    }

    pub fn on(port: u16, arguments: &[&str]) -> Self {
        let address = ["--addr", "127.0.0.1", "--port", &port.to_string()];
        Self { port, _daemon: Daemon::start("nats-server", &[&address, arguments].concat(), port) }
    }
}

/// Varnish with the VCL that Purgeboard ships.
pub struct Varnish {
    pub port: u16,
    _daemon: Daemon,
    _folder: TempDir,
}

impl Varnish {
    /// A request goes to the first backend, or to the one whose index is in its `backend` header.
    pub fn before(port: u16, backends: &[u16], arguments: &[&str]) -> Self {
        let folder = Daemon::folder();
        let mut vcl = "vcl 4.1;\nacl purgeboard { \"127.0.0.1\"; }\n".to_owned();
        for (index, port) in backends.iter().enumerate() {
            vcl += &format!("backend b{index} {{ .host = \"127.0.0.1\"; .port = \"{port}\"; }}\n");
        }
        vcl += include_str!("../../../server/integrations/varnish/purgeboard.vcl");
        for index in 1..backends.len() {
            vcl += &format!(
                "sub vcl_recv {{ if (req.http.backend == \"{index}\") {{ set req.backend_hint = b{index}; }} }}\n"
            );
        }
        let [file, work] = ["site.vcl", "work"].map(|name| folder.path().join(name).display().to_string());
        std::fs::write(&file, vcl).unwrap();
        let own =
            ["-F", "-j", "none", "-T", "none", "-a", &format!("127.0.0.1:{port}"), "-f", &file, "-n", &work];
        Self { port, _daemon: Daemon::start("varnishd", &[&own, arguments].concat(), port), _folder: folder }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}
