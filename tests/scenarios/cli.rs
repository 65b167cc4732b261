use kit::{Reply, Server, eventually};
use nix::sys::signal::Signal;

use crate::process::*;

const SITE: &str = "[[site]]\nname = 'blog'\norigin = 'http://127.0.0.1:9'\n";
const ROUTE: &str = "[[site.route]]\npath = '/blog/{slug}'\nttl = '5m'\ntags = ['posts']\n";

#[test]
fn a_bad_flag_names_its_cause_and_fix_and_changes_nothing() {
    let home = Home::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = "--origin http://127.0.0.1:9";
    for (flags, message) in [
        (String::new(), "Pass --origin"),
        ("--origin localhost:3000".into(), "starts with http://"),
        ("--origin http://127.0.0.1:9/blog".into(), "use http://127.0.0.1:9"),
        ("--config missing.toml".into(), "cannot read missing.toml"),
        (format!("{origin} --ttl 300"), "a number and a unit"),
        (format!("{origin} --ttl 5M"), "m (minutes)"),
        (format!("{origin} --store-size 256"), "a unit, as in 256MiB"),
        (format!("{origin} --listen 8080"), "as in 127.0.0.1:8080"),
        (format!("{origin} --console 0.0.0.0:0"), "--console-url"),
        (format!("{origin} --database mysql://user:hunter2@127.0.0.1/db"), "postgres://"),
        (format!("{origin} --listen {}", taken.local_addr().unwrap()), "pick another with --listen"),
    ] {
        let (code, printed) =
            home.run(&std::iter::once("serve").chain(flags.split_whitespace()).collect::<Vec<_>>());
        assert!(code == 2 && printed.contains(message) && !printed.contains("hunter2"), "{flags}: {printed}");
        assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_database_or_folder_that_cannot_be_used_is_named() {
    let home = Home::new();
    let database = format!("postgres://user:hunter2@127.0.0.1:{}/db", kit::free_port());
    let (code, printed) = home.run(&["serve", "--origin", "http://127.0.0.1:9", "--database", &database]);
    assert!(code == 2 && printed.contains("Connection refused") && !printed.contains("hunter2"), "{printed}");
    let _running = home.serve(&["--origin", "http://127.0.0.1:9"]);
    assert!(home.run(&["serve", "--origin", "http://127.0.0.1:9"]).1.contains("another Purgeboard is using"));
}

#[test]
fn check_names_the_file_the_line_and_the_fix() {
    let home = Home::new();
    for (config, message) in [
        (format!("{SITE}{ROUTE}tll = '1m'"), "a.toml:8: unknown field `tll`"),
        (
            format!("{SITE}{ROUTE}max_stale = 30"),
            "a.toml:8: invalid type: integer `30`, expected a duration in quotes",
        ),
        (
            format!("{SITE}\n[[site.route]]\npath = '/a'\non_invalidate = 'purge'"),
            "a.toml:5: route \"/a\": on_invalidate",
        ),
        (
            format!("{SITE}{ROUTE}{}", ROUTE.replace("slug", "id")),
            "a.toml:8: route \"/blog/{id}\": it matches the same paths",
        ),
        (
            format!("{SITE}hosts = ['https://blog.example']"),
            "a.toml:4: \"https://blog.example\" is not a host",
        ),
        (
            format!("{SITE}{}", SITE.replace("blog", "shop")),
            "a.toml:4: the site blog already answers for any host",
        ),
        (
            format!("{SITE}withdraw_hook = 'http://127.0.0.1:9'\nwithdraw_hook_secret_env = 'UNSET'"),
            "a.toml:4: the variable UNSET",
        ),
        (
            format!("{SITE}ignore_cookies = ['a, b']"),
            "a.toml:4: \"a, b\" cannot be used: write each name alone",
        ),
        (format!("{SITE}shared_headers = ['Auth*']"), "a.toml:4: \"Auth*\" cannot be used: Authorization"),
        (format!("{SITE}ignore_parameters = ['*']"), "a.toml:4: \"*\" cannot be used"),
        (format!("database = 'mysql://user:hunter2@127.0.0.1/db'\n{SITE}"), "a.toml:1: a database is"),
    ] {
        home.write("a.toml", &config);
        let (code, printed) = home.run(&["check", "--config", "a.toml"]);
        assert!(code == 2 && printed.contains(message) && !printed.contains("hunter2"), "{printed}");
    }
    let dated = "[[site.route]]\npath = '/{year}/{month}/{day}/{slug}'\nquery = []";
    for (route, warns) in [(ROUTE, false), (dated, true)] {
        home.write("a.toml", &format!("{SITE}{route}"));
        let (code, printed) = home.run(&["check", "--config", "a.toml"]);
        assert_eq!((code, printed.contains("a.toml:4: route")), (0, warns), "{printed}");
        assert_eq!(printed.contains("/wp-json/wp/v2/posts?page=2"), warns);
    }
}

#[test]
fn a_config_reads_the_same_as_windows_saves_it() {
    let home = Home::new();
    home.write("a.toml", &format!("{SITE}{ROUTE}"));
    home.write("b.toml", &format!("\u{feff}# Our blog\n\n{SITE}\n\n{ROUTE}").replace('\n', " \r\n"));
    assert_eq!(home.run(&["manifest", "--config", "a.toml"]), home.run(&["manifest", "--config", "b.toml"]));
}

#[test]
fn manifest_diff_fails_on_a_change_that_needs_review() {
    let home = Home::new();
    let strict = format!("{SITE}{ROUTE}on_invalidate = 'purge'\nmax_stale = '0s'\nquery = []\n");
    home.write("old.toml", &strict);
    home.write("old.json", &home.run(&["manifest", "--config", "old.toml"]).1);
    for (new, expected_code, message) in [
        (strict.clone(), 0, "the same"),
        (strict.replace("['posts']", "['posts', 'more']"), 0, "note:   blog /blog/{slug}: tags went"),
        (strict.replace("'purge'", "'stale'"), 1, "on_invalidate went from purge to stale"),
        (strict.replace("'0s'", "'unbounded'"), 1, "max_stale went from 0s to unbounded"),
        (strict.replace("query = []", ""), 1, "query was dropped"),
        (SITE.to_owned(), 1, "a purge route was removed"),
    ] {
        home.write("new.toml", &new);
        let (code, printed) = home.run(&["manifest", "diff", "old.json", "new.toml"]);
        assert!(code == expected_code && printed.contains(message), "{printed}");
    }
}

#[tokio::test]
async fn a_flag_wins_over_the_environment_and_that_over_the_file() {
    let home = Home::new();
    home.write(
        "a.toml",
        "origin = 'http://127.0.0.1:1'\nttl = '1s'\nreplica = 'from-file'\ndata = 'elsewhere'",
    );
    let mut command = home.command(&["serve", "--config", "a.toml", "--ttl", "3s"]);
    command.env("PURGEBOARD_TTL", "2s").env("PURGEBOARD_REPLICA", "from-env");
    let server = home.start(command);
    assert_eq!(server.list("/routes").await[0]["route"]["ttl_ms"], 3_000);
    assert_eq!(server.list("/replicas").await[0]["name"], "from-env");
    assert!(home.path().join("elsewhere/purgeboard.db").exists());
}

#[tokio::test]
async fn sighup_reloads_routes_and_a_bad_file_keeps_the_old_ones() {
    let (home, origin) = (Home::new(), Server::start(|request| Reply::new(200, request.number)).await);
    let config = format!(
        "{}{ROUTE}[[site.route]]\npath = '/about'\nttl = '1h'\n",
        SITE.replace("http://127.0.0.1:9", &origin.url())
    );
    home.write("a.toml", &config);
    let server = home.serve(&["--config", "a.toml"]);
    let read = async || [server.get("/blog/a?x=1").await, server.get("/about").await];
    assert_eq!(read().await, ["1", "2"]);

    home.write("a.toml", &config.replace("'5m'", "'soon'"));
    server.signal(Signal::SIGHUP);
    eventually!(server.log().contains("the old routes stay: a.toml:6"));
    assert_eq!(read().await, ["1", "2"]);

    server.get("/blog/a?x=2").await;
    home.write("a.toml", &config.replace("'5m'", "'5m'\nquery = []"));
    server.signal(Signal::SIGHUP);
    let receipt = server.confirmed(&eventually!(server.list("/busts").await.pop())).await;
    assert_eq!(receipt["reason"], "/blog/{slug}: query now keeps only []");
    assert_eq!((read().await, server.get("/blog/a?x=2").await), (["4".into(), "2".into()], "4".into()));
}

#[test]
fn every_config_in_the_docs_is_valid() {
    let (home, root) = (Home::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        for block in std::fs::read_to_string(&page).unwrap().split("```toml\n").skip(1) {
            let block = block.split("```").next().unwrap();
            home.write(
                "a.toml",
                &if block.contains("[[site]]") { block.to_owned() } else { format!("{SITE}{block}") },
            );
            let mut check = home.command(&["check", "--config", "a.toml", "--nats", "nats://127.0.0.1:1"]);
            for variable in block.split("_env = \"").skip(1) {
                check.env(variable.split('"').next().unwrap(), "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA");
            }
            let output = check.output().unwrap();
            assert!(
                output.status.success(),
                "{}: {}",
                page.display(),
                String::from_utf8_lossy(&output.stderr)
            );
            checked += 1;
        }
    }
    assert!(checked > 0);
}
