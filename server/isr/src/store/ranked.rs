use std::{collections::BTreeSet, ops::Bound};

/// A page's place on the shelf.
pub(super) type PageId = u32;

pub(super) type Place = (u64, PageId);

/// Pages in the order of their ranks. Most paths and many tags have one, which then costs no allocation.
#[derive(Default)]
pub(super) enum Ranked {
    #[default]
    None,
    One(Place),
    #[expect(clippy::box_collection, reason = "it keeps the usual case small")]
    Many(Box<BTreeSet<Place>>),
}

impl Ranked {
    pub fn insert(&mut self, place: Place) {
        match self {
            Self::None => *self = Self::One(place),
            Self::One(other) => *self = Self::Many(Box::new([*other, place].into())),
            Self::Many(places) => _ = places.insert(place),
        }
    }

    /// Returns how many are left.
    pub fn remove(&mut self, place: Place) -> usize {
        match self {
            Self::One(only) if *only == place => *self = Self::None,
            Self::Many(places) => _ = places.remove(&place),
            _ => {}
        }
        self.len()
    }

    pub fn len(&self) -> usize {
        match self {
            Self::None => 0,
            Self::One(_) => 1,
            Self::Many(places) => places.len(),
        }
    }

    pub fn after(&self, last: Option<Place>) -> impl Iterator<Item = PageId> + use<'_> {
        let (one, many) = match self {
            Self::None => (None, None),
            Self::One(only) => (Some(only).filter(|only| last < Some(**only)), None),
            Self::Many(places) => {
                (None, Some(places.range((last.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))))
            }
        };
        one.into_iter().chain(many.into_iter().flatten()).map(|(_, id)| *id)
    }

    pub fn ids(&self) -> impl Iterator<Item = PageId> + use<'_> {
        self.after(None)
    }
}
