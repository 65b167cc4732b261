use std::{cmp::Reverse, collections::BTreeMap};

use model::{Coverage, Listing, Merged, PageRow, RouteUsage, Routes, Served, SiteUsage, TagRow};

use crate::sites::Site;

/// A row that several replicas may each have a copy of.
pub(super) trait Row: Sized {
    /// Rows sort by it as text, and it is the cursor of those after.
    fn position(&self) -> &str;
    fn held_by(self, replica: &str) -> Self;
    fn absorb(&mut self, copy: Self);
}

impl Row for TagRow {
    fn position(&self) -> &str {
        &self.tag
    }

    fn held_by(self, replica: &str) -> Self {
        Self { replicas: vec![(replica.to_owned(), self.pages)], ..self }
    }

    fn absorb(&mut self, copy: Self) {
        (self.pages, self.bytes) = (self.pages, self.bytes).max((copy.pages, copy.bytes));
        self.replicas.extend(copy.replicas);
    }
}

impl Row for PageRow {
    fn position(&self) -> &str {
        &self.position
    }

    fn held_by(self, replica: &str) -> Self {
        Self { replicas: vec![replica.to_owned()], ..self }
    }

    /// The oldest copy is the one that an operator needs to know of.
    fn absorb(&mut self, copy: Self) {
        self.hits += copy.hits;
        self.state = self.state.max(copy.state);
        self.age_seconds = self.age_seconds.max(copy.age_seconds);
        self.stamp = self.stamp.min(copy.stamp);
        self.last_error = self.last_error.take().or(copy.last_error);
        self.replicas.extend(copy.replicas);
    }
}

pub(super) fn rows<T: Row>(
    answers: Vec<(String, Listing<T>)>,
    limit: usize,
    coverage: Coverage,
) -> Merged<T> {
    // Past the point where one replica's window ends, a row might lack that replica's copy.
    let complete_until = answers.iter().filter_map(|(_, window)| window.next.clone()).min();
    let mut rows = BTreeMap::<String, T>::new();
    for (replica, window) in answers {
        for row in window
            .items
            .into_iter()
            .filter(|row| complete_until.as_deref().is_none_or(|end| row.position() <= end))
        {
            let row = row.held_by(&replica);
            match rows.get_mut(row.position()) {
                Some(known) => known.absorb(row),
                None => drop(rows.insert(row.position().to_owned(), row)),
            }
        }
    }
    let Listing { items, next } = Listing::window(rows.into_values(), limit, |row| row.position().to_owned());
    Merged { items, next: next.or(complete_until), coverage }
}

/// The routes are this replica's own, with every replica's counts.
pub(super) fn routes(site: &Site, answers: impl Iterator<Item = Routes>, coverage: Coverage) -> Routes {
    let unused =
        |route| RouteUsage { route, stored: 0, stored_with_query: 0, dropped_parameters: Vec::new() };
    let mut routes: Vec<_> = site.rules().routes.manifest().into_iter().map(unused).collect();
    let mut usage = SiteUsage {
        served: Served::ALL.iter().map(|served| (*served, 0)).collect(),
        unstored: Vec::new(),
        costs: Vec::new(),
        local_invalidations: 0,
        traffic: Vec::new(),
        coverage,
        site: site.name.clone(),
        origin: site.rules().origin.to_string(),
        pages: 0,
        bytes: 0,
        tags: 0,
    };
    for Routes { usage: theirs, routes: their_routes } in answers {
        (usage.pages, usage.bytes) = (usage.pages, usage.bytes).max((theirs.pages, theirs.bytes));
        usage.tags = usage.tags.max(theirs.tags);
        usage.local_invalidations += theirs.local_invalidations;
        add_counts(&mut usage.served, theirs.served);
        for sample in theirs.traffic {
            match usage.traffic.binary_search_by_key(&sample.until, |own| own.until) {
                Ok(index) => {
                    let own = &mut usage.traffic[index];
                    own.requests += sample.requests;
                    own.from_store += sample.from_store;
                    own.to_origin += sample.to_origin;
                }
                Err(index) => usage.traffic.insert(index, sample),
            }
        }
        for row in theirs.unstored {
            match usage.unstored.iter_mut().find(|own| own.reason == row.reason) {
                Some(own) => own.count += row.count,
                None => usage.unstored.push(row),
            }
        }
        for cost in theirs.costs {
            match usage.costs.iter_mut().find(|own| (own.kind, &own.name) == (cost.kind, &cost.name)) {
                Some(own) => own.misses += cost.misses,
                None => usage.costs.push(cost),
            }
        }
        for theirs in their_routes {
            let Some(own) = routes.iter_mut().find(|own| own.route.path == theirs.route.path) else {
                continue;
            };
            own.stored += theirs.stored;
            own.stored_with_query += theirs.stored_with_query;
            add_counts(&mut own.dropped_parameters, theirs.dropped_parameters);
            own.dropped_parameters.sort_by_key(|(_, count)| Reverse(*count));
        }
    }
    usage.unstored.sort_by_key(|row| Reverse(row.count));
    usage.costs.sort_by_key(|cost| Reverse(cost.misses));
    Routes { usage, routes }
}

fn add_counts<K: PartialEq>(sums: &mut Vec<(K, u64)>, counts: Vec<(K, u64)>) {
    for (key, count) in counts {
        match sums.iter_mut().find(|(own, _)| *own == key) {
            Some((_, sum)) => *sum += count,
            None => sums.push((key, count)),
        }
    }
}
