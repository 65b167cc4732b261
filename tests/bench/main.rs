//! Benchmarks of the release build, through `./dev bench`. The server under test has the first core, and
//! the load, the origin and any database server share the second. Results are printed as Markdown.

mod abuse;
mod busts;
mod chores;
mod documents;
mod hits;
mod load;
mod next;
mod origin;
mod report;
mod scale;
mod servers;
mod stories;
mod trace;

use futures_util::{FutureExt, future::LocalBoxFuture};
use nix::{sched, unistd::Pid};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [role, port] = &wanted[..]
        && origin::ROLES.contains(&role.as_str())
    {
        return origin::serve(role, port.parse().unwrap()).await;
    }
    let mut second_core = sched::CpuSet::new();
    second_core.set(1).unwrap();
    sched::sched_setaffinity(Pid::from_raw(0), &second_core).expect("the benchmark needs two cores");
    sqlx::any::install_default_drivers();

    let origin = servers::Running::own("origin", 1);
    let parts: Vec<(&str, LocalBoxFuture<'_, ()>)> = vec![
        ("hits", hits::hits(&origin).boxed_local()),
        ("misses", hits::misses(&origin).boxed_local()),
        ("tombstones", hits::tombstones(&origin).boxed_local()),
        ("trace", trace::speed(&origin).boxed_local()),
        ("screening", trace::screening(&origin).boxed_local()),
        ("precision", trace::precision(&origin).boxed_local()),
        ("purge", busts::large_purge(&origin).boxed_local()),
        ("storm", busts::storm(&origin).boxed_local()),
        ("busts", busts::rate(&origin).boxed_local()),
        ("fleet", busts::fleet(&origin).boxed_local()),
        ("snapshot", documents::snapshot(&origin).boxed_local()),
        ("sitemap", documents::sitemap(&origin).boxed_local()),
        ("next", next::handler(&origin).boxed_local()),
        ("scale-sqlite", scale::reads(&origin, kit::Engine::Sqlite).boxed_local()),
        ("scale-postgres", scale::reads(&origin, kit::Engine::Postgres).boxed_local()),
        ("chores-sqlite", chores::all(&origin, kit::Engine::Sqlite).boxed_local()),
        ("chores-postgres", chores::all(&origin, kit::Engine::Postgres).boxed_local()),
        ("abuse", abuse::floods(&origin).boxed_local()),
        ("soak", abuse::soak(&origin).boxed_local()),
    ];
    let names: Vec<_> = parts.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            part.await;
        }
    }
}
