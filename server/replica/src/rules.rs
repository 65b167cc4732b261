//! Changes to a site's cache rules while it runs.

use std::sync::Arc;

use control::sites::Sites;
use isr::{Gateway, Rules, Site, diff_routes};
use ledger::{Bust, Event, secret::digest};
use model::SiteName;
use names::Selection;
use parking_lot::Mutex;

use crate::own_busts::OwnBusts;

pub(crate) struct LiveRules {
    pub gateway: Arc<Gateway>,
    pub sites: Sites,
    pub busts: OwnBusts,
    pub replica_name: String,
    /// Of the rules in effect.
    pub digest: Arc<Mutex<String>>,
}

impl LiveRules {
    /// Tells the fleet, with the next heartbeat, which rules are in effect and how long their pages live.
    pub(crate) fn note_rules(&self) {
        let mut described = Vec::new();
        for site in self.gateway.sites() {
            let rules = site.rules();
            rules
                .routes
                .all()
                .filter_map(|route| route.longest_life())
                .for_each(|life| self.gateway.store().horizon.need(life));
            let targets: Vec<_> = self
                .sites
                .targets()
                .filter(|(name, _)| **name == site.name)
                .map(|(_, target)| (&target.name, target.layer))
                .collect();
            // The origin's address is left out: each replica may well have its own.
            let names = (&rules.cookies, &rules.headers, &rules.ignore_parameters);
            described.push(format!(
                "{} {:?} {names:?} {:?} {targets:?}",
                site.name,
                rules.hosts,
                rules.routes.manifest()
            ));
        }
        described.sort();
        *self.digest.lock() = digest(&[&described.join("\n")])[..8].to_owned();
    }

    pub async fn change_rules(&self, name: &SiteName, mut rules: Rules) -> Vec<String> {
        let Some(site) = self.gateway.site(name) else { return Vec::new() };
        // Targets change only with a restart, and pages must carry the keys of those in effect.
        rules.edges.clone_from(&site.rules().edges);
        let (changes, selection) = compare(site, &rules);
        if changes.is_empty() {
            return changes;
        }
        site.replace_rules(rules);
        self.sites.get(name).iter().for_each(|known| known.replace_rules(site.rules()));
        self.note_rules();
        if selection.is_empty() {
            return changes;
        }
        let bust = Bust::purge(name, selection, changes.join("; "));
        let cause = Event::RulesChanged { site: name.clone(), changes: changes.clone() };
        self.busts.record_until_done(&format!("config:{}", self.replica_name), Some(cause), bust).await;
        changes
    }
}

fn compare(site: &Site, new: &Rules) -> (Vec<String>, Selection) {
    let old = site.rules();
    let routes = diff_routes(&old.routes.manifest(), &new.routes.manifest());
    let mut selection = Selection::default();
    for reach in routes.iter().map(|change| change.reach()) {
        if !selection.prefixes.contains(&reach) {
            selection.prefixes.push(reach);
        }
    }
    let mut changes: Vec<String> = routes.iter().map(ToString::to_string).collect();
    for (key, changed) in [
        ("origin", old.origin != new.origin),
        ("keep_host", old.keep_host != new.keep_host),
        ("a list of cookies", old.cookies != new.cookies),
        ("a list of headers", old.headers != new.headers),
        ("ignore_parameters", old.ignore_parameters != new.ignore_parameters),
        ("hosts", old.hosts != new.hosts),
        ("origin_timeout", old.origin_timeout != new.origin_timeout),
    ] {
        if changed {
            changes.push(format!("{key} changed"));
            selection = Selection::whole_site();
        }
    }
    changes.extend(
        (old.origin_concurrency != new.origin_concurrency).then(|| "origin_concurrency changed".to_owned()),
    );
    (changes, selection)
}
