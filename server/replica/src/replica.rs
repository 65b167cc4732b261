//! Puts one replica together: each service gets what it uses, and its tasks are started.

use std::sync::Arc;

use control::{
    access::Guard,
    alerts,
    bus::Bus,
    commands::{Commands, pooling::Pool},
    dashboard::Dashboard,
    deliveries::courier::{self, Courier, Route},
    fleet::Fleet,
    following::Following,
    inspection::Inspector,
    live::{self, Live},
    outages::{
        OutageReader,
        monitor::{self, Watched},
    },
    posts::PostReader,
    previews::Previewer,
    receipts::{
        lists::ReceiptReader,
        waiting::{self, Waiting},
    },
    retention, roster,
    sitemaps::{Walkers, reads::SitemapReader},
    sites::Sites,
    snapshots::{Publishers, survey::SnapshotReader},
    trace::Tracer,
    verification::Verifier,
};
use isr::{Gateway, Rules};
use ledger::{
    Event, Ledger, Result, StartError,
    database::Database,
    jobs::Runner,
    tasks::{TaskName, Tasks},
};
use model::{Caller, Code, Dependency, Problem, ReplicaRole, SiteName, SiteUsage, WalkState};

use crate::{
    chores,
    follower::Follower,
    joining,
    member::Member,
    origins::{self, ThroughGateway},
    own_busts::{self, OwnBusts},
    own_store::GatewayStore,
    rules::LiveRules,
    settings::Settings,
    shared::{self, Shared},
    warming::{Warming, audience},
};

/// The services that console, API and CLI call, and the gateway that they are joined to.
pub struct Replica {
    pub sites: Sites,
    pub ledger: Ledger,
    pub following: Arc<Following>,
    pub guard: Arc<Guard>,
    pub commands: Arc<Commands>,
    pub previewer: Previewer,
    pub receipts: ReceiptReader,
    pub posts: PostReader,
    pub fleet: Fleet,
    pub inspector: Inspector,
    pub outages: OutageReader,
    pub snapshots: SnapshotReader,
    pub sitemaps: SitemapReader,
    pub dashboard: Dashboard,
    pub live: Arc<Live>,
    member: Arc<Member>,
    own_store: Arc<GatewayStore>,
    rules: LiveRules,
    tasks: Arc<Tasks>,
}

impl Replica {
    /// Opens the ledger and joins the roster. When it returns, the gateway may serve.
    pub async fn start(settings: Settings, gateway: Arc<Gateway>) -> Result<Arc<Self>, StartError> {
        let member = Arc::new(Member::new(&settings, gateway)?);
        let tasks = Arc::new(Tasks::default());
        let started = Self::assemble(settings, member, tasks.clone()).await;
        if started.is_err() {
            tasks.stop().await;
        }
        started.map(Arc::new)
    }

    async fn assemble(
        settings: Settings,
        member: Arc<Member>,
        tasks: Arc<Tasks>,
    ) -> Result<Self, StartError> {
        let Member { name, folder, gateway, ledger, sites, recorder, following, signals, .. } = &*member;
        let (database, replica_id) = (ledger.database(), &folder.replica_id);
        let client = drivers::client().map_err(|error| StartError::Client(error.to_string()))?;
        let (bus, routes) = (settings.nats.map(Bus::new).map(Arc::new), Route::all(sites));
        let publishers = Publishers::new(sites);
        let warming =
            Arc::new(Warming::new(gateway.clone(), database.clone(), folder.files().clone(), name.clone()));
        let own_store = Arc::new(GatewayStore {
            gateway: gateway.clone(),
            replica_name: name.clone(),
            publishers: publishers.clone(),
            warming: warming.clone(),
            database: database.clone(),
        });
        let own_busts =
            OwnBusts { ledger: ledger.clone(), following: following.clone(), recorder: recorder.clone() };
        let rules = LiveRules {
            gateway: gateway.clone(),
            sites: sites.clone(),
            busts: own_busts.clone(),
            replica_name: name.clone(),
            digest: member.config_digest.clone(),
        };
        rules.note_rules();

        let react = reaction(following.clone(), publishers.clone(), warming.clone());
        let follower = Follower::start(member.clone(), Box::new(react)).await?;
        let shared = Shared {
            ledger: ledger.clone(),
            following: following.clone(),
            gateway: gateway.clone(),
            capacity: settings.shared_store_size,
        };
        shared::start(shared, &tasks, sites).await?;
        tasks.spawn_keeping("follower", follower, |mut follower| async move { follower.run().await });
        let dependencies = dependencies(gateway, database, bus.as_deref(), &routes);
        monitor::watch(&tasks, ledger, folder, dependencies.clone())?;
        if let Some(bus) = &bus {
            member.join_bus(&tasks, bus, own_store.clone()).await?;
        }

        let fleet = Fleet {
            database: database.clone(),
            sites: sites.clone(),
            replica_id: replica_id.clone(),
            own_store: own_store.clone(),
            bus: bus.clone(),
        };
        let receipts = ReceiptReader { database: database.clone(), sites: sites.clone() };
        let waiting = Arc::new(Waiting::new(database.clone(), following.clone(), signals.clone()));
        let served_by = gateway.clone();
        let pool = Pool::start(&tasks, ledger.clone(), recorder.clone(), waiting.clone(), move || {
            served_by.requests()
        });
        tasks.spawn_with("receipt waiting", waiting.clone(), waiting::run);
        let courier = Courier {
            ledger: ledger.clone(),
            sites: sites.clone(),
            signals: signals.clone(),
            replica_id: replica_id.clone(),
            client: client.clone(),
            bus: bus.clone().map(|bus| bus as _),
            routes,
        };
        tasks.spawn_with("deliveries", Arc::new(courier), courier::run);
        let runner = Runner {
            tasks: &tasks,
            ledger,
            replica_id,
            sites: sites.all().iter().map(|site| &site.name).collect(),
        };
        let tracer = start_proving(&runner, &member, &fleet, &receipts, &client);

        gateway.serve_documents(publishers.documents());
        publishers.start(&tasks, ledger, recorder, folder.files());
        warming.start(&tasks, sites, member.role);
        let walkers = Walkers {
            ledger: ledger.clone(),
            sites: sites.clone(),
            recorder: recorder.clone(),
            origins: tracer.origins.clone(),
            spool_folder: settings.data,
        };
        walkers.start(&runner);

        let guard = Arc::new(Guard::new(ledger.clone(), following.clone(), settings.admin_token.as_ref()));
        let live = Arc::new(Live::new(following.clone(), signals.clone()));
        tasks.spawn_with(
            "presence",
            (live.clone(), ledger.clone(), replica_id.clone()),
            live::share_presence,
        );
        start_upkeep(&tasks, &member, &guard, &own_busts);
        if let Some(url) = settings.alert_webhook {
            runner.run(alerts::SENDING, (ledger.clone(), client, url), alerts::send_oldest);
        }
        if let Some(span) = settings.retention {
            tasks.spawn_with("retention", (ledger.clone(), span), retention::keep);
        }

        let previewer = Previewer {
            tracer,
            database: database.clone(),
            sites: sites.clone(),
            recorder: recorder.clone(),
            fleet: fleet.clone(),
        };
        let sitemaps =
            SitemapReader { database: database.clone(), sites: sites.clone(), fleet: fleet.clone() };
        let commands = Commands {
            ledger: ledger.clone(),
            sites: sites.clone(),
            following: following.clone(),
            guard: guard.clone(),
            recorder: recorder.clone(),
            previewer: previewer.clone(),
            pool,
            waiting,
            publishers: publishers.clone(),
            sitemaps: sitemaps.clone(),
        };
        Ok(Self {
            posts: PostReader { database: database.clone(), sites: sites.clone() },
            inspector: Inspector { database: database.clone(), sites: sites.clone(), fleet: fleet.clone() },
            outages: OutageReader {
                database: database.clone(),
                sites: sites.clone(),
                has_bus: bus.is_some(),
            },
            snapshots: SnapshotReader {
                database: database.clone(),
                sites: sites.clone(),
                fleet: fleet.clone(),
                publishers,
            },
            dashboard: Dashboard {
                database: database.clone(),
                sites: sites.clone(),
                fleet: fleet.clone(),
                following: following.clone(),
                tasks: tasks.clone(),
                dependencies,
            },
            sites: sites.clone(),
            ledger: ledger.clone(),
            following: following.clone(),
            commands: Arc::new(commands),
            guard,
            previewer,
            receipts,
            fleet,
            sitemaps,
            live,
            member,
            own_store,
            rules,
            tasks,
        })
    }

    /// Leaves the roster. Call it once the gateway has drained: receipts stop waiting for this replica.
    pub async fn shut_down(&self) {
        self.tasks.stop().await;
        audience::save_all(&self.own_store.warming).await;
        if let Err(error) = self.guard.record_failed_sign_ins().await {
            error.log_unless_outage("record the failed sign-ins");
        }
        if let Err(error) = joining::leave(&self.member).await {
            tracing::warn!(%error, "could not leave the roster; receipts will wait until this replica is back or attested as stopped");
        }
        self.ledger.database().close().await;
    }

    pub fn gateway(&self) -> &Arc<Gateway> {
        &self.member.gateway
    }

    /// This replica alone.
    pub async fn own_usage(&self, site: &isr::Site) -> SiteUsage {
        self.own_store.own_usage(site).await
    }

    /// Gives a site new rules, records what changed, and purges the pages that it affects.
    pub async fn change_rules(&self, name: &SiteName, rules: Rules) -> Vec<String> {
        self.rules.change_rules(name, rules).await
    }

    /// The site whose entries a caller reads and writes.
    pub fn site_of_entries(&self, caller: &Caller, name: Option<&SiteName>) -> Result<&isr::Site, Problem> {
        if self.member.role == ReplicaRole::Console {
            let cause = "This replica has the console role, so no receipt would wait for its store.";
            return Err(Code::Conflict.because(cause, "Use a replica in the gateway role, or in both."));
        }
        let stores_nothing = || {
            Code::Unavailable
                .because("This replica cannot follow the ledger, so it stores nothing.", "See its log.")
        };
        if !self.gateway().is_storing() {
            return Err(stores_nothing());
        }
        self.gateway().site(&self.sites.choose(caller, name)?.name).ok_or_else(stores_nothing)
    }
}

/// The trace, and the probes that follow it.
fn start_proving(
    runner: &Runner<'_>,
    member: &Member,
    fleet: &Fleet,
    receipts: &ReceiptReader,
    client: &drivers::Client,
) -> Arc<Tracer> {
    let Member { gateway, ledger, sites, recorder, following, signals, .. } = member;
    let tracer = Arc::new(Tracer {
        ledger: ledger.clone(),
        sites: sites.clone(),
        fleet: fleet.clone(),
        origins: Arc::new(ThroughGateway(gateway.clone())),
        following: following.clone(),
        signals: signals.clone(),
    });
    let verifier = Verifier {
        tracer: tracer.clone(),
        ledger: ledger.clone(),
        sites: sites.clone(),
        recorder: recorder.clone(),
        receipts: receipts.clone(),
        fleet: fleet.clone(),
        signals: signals.clone(),
        client: client.clone(),
    };
    verifier.start(runner);
    tracer.start(runner);
    chores::report_sightings(runner.tasks, gateway.clone(), tracer.clone());
    tracer
}

fn start_upkeep(tasks: &Tasks, member: &Member, guard: &Arc<Guard>, own_busts: &OwnBusts) {
    let Member { gateway, ledger, signals, .. } = member;
    tasks.spawn_with("roster patrol", (ledger.clone(), signals.clone()), roster::patrol);
    tasks.spawn_with("traffic samples", gateway.clone(), chores::sample_traffic);
    chores::keep_house(tasks, ledger.clone(), guard.clone());
    for site in gateway.sites() {
        let name = |kind| TaskName::of_site(kind, &site.name);
        tasks.spawn_with(name("origin probe"), (gateway.clone(), site.id), origins::probe_while_down);
        tasks.spawn_with(
            name("group invalidations"),
            (own_busts.clone(), gateway.clone(), site.id),
            own_busts::record_group_invalidations,
        );
    }
}

fn reaction(following: Arc<Following>, publishers: Publishers, warming: Arc<Warming>) -> impl Fn(&Event) {
    move |event| match event {
        Event::ReplicaLeft { replica, attested: true } => {
            _ = following.attested.lock().insert(replica.clone())
        }
        Event::ReplicaJoined { replica, .. } => _ = following.attested.lock().remove(replica),
        Event::RebuildAsked { site, snapshot } => publishers.rebuild(site, snapshot),
        Event::WalkEnded { site, state: WalkState::Completed, .. } | Event::SitemapDeleted { site, .. } => {
            warming.note_changed(site)
        }
        _ => {}
    }
}

fn dependencies(
    gateway: &Gateway,
    database: &Database,
    bus: Option<&Bus>,
    routes: &[Arc<Route>],
) -> Vec<Watched> {
    let origin = |site: &isr::Site| Watched::new(Dependency::Origin, Some(&site.name), None, &site.health);
    let target = |route: &Arc<Route>| {
        Watched::new(Dependency::Target, Some(&route.site), Some(&route.target.name), &route.health)
    };
    (gateway.sites().iter().map(origin))
        .chain([Watched::new(Dependency::Database, None, None, database.health())])
        .chain(bus.map(|bus| Watched::new(Dependency::Bus, None, None, &bus.health)))
        .chain(routes.iter().map(target))
        .collect()
}
