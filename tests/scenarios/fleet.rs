//! Replicas on one PostgreSQL database and one NATS server, each through proxies of its own.

use std::process::Command;

use kit::{Fault, Nats, Postgres, Proxy, Server, free_port};

use crate::process::*;

pub struct Fleet {
    pub home: Home,
    pub origin: Server,
    pub nats: Nats,
    pub database: String,
    pub members: Vec<Member>,
}

pub struct Member {
    pub port: u16,
    pub console_port: u16,
    pub database: Proxy,
    pub bus: Proxy,
}

impl Member {
    pub fn set(&self, fault: Fault) {
        self.database.set(fault);
        self.bus.set(fault);
    }
}

impl Fleet {
    pub async fn new() -> Self {
        let (nats, mut members) = (Nats::start(&[]), Vec::new());
        for _ in 0..3 {
            let (database, bus) = (Proxy::to(Postgres::shared().port).await, Proxy::to(nats.port).await);
            members.push(Member { port: free_port(), console_port: free_port(), database, bus });
        }
        let fleet = Self {
            home: Home::new(),
            origin: Server::origin().await,
            nats,
            database: Postgres::shared().create(None),
            members,
        };
        fleet.configure("");
        fleet
    }

    /// `rest` follows the site's name and origin.
    pub fn configure(&self, rest: &str) {
        self.home.write(
            "site.toml",
            &format!("[[site]]\nname = 'blog'\norigin = '{}'\n{rest}", self.origin.url()),
        );
    }

    /// The replica `web-INDEX`.
    pub fn command(&self, index: usize) -> Command {
        let (member, name) = (&self.members[index], format!("web-{index}"));
        let mut command = self.home.command(&["serve", "--config", "site.toml", "--data", &name]);
        command.env("PURGEBOARD_REPLICA", &name);
        command.env("PURGEBOARD_LISTEN", format!("127.0.0.1:{}", member.port));
        command.env("PURGEBOARD_CONSOLE", format!("127.0.0.1:{}", member.console_port));
        command
            .env("PURGEBOARD_DATABASE", Postgres::shared().url(&self.database, Some(member.database.port)));
        command.env("PURGEBOARD_NATS", format!("nats://127.0.0.1:{}", member.bus.port));
        command
    }

    pub fn start(&self, index: usize) -> Process {
        self.home.start(self.command(index))
    }

    pub fn sql(&self, statement: &str) {
        assert!(Postgres::shared().run(&self.database, statement), "{statement}");
    }
}
