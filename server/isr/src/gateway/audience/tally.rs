//! Counts the commonest values of an endless series, in bounded memory.

const MOST_VALUES: usize = 32;
/// Then all counts are halved, so that old habits fade.
const HIGHEST_COUNT: u32 = 100_000;
/// A value that is rarer than the commonest by this factor does not lead.
const RARE: u32 = 10;

/// The commonest first.
pub(super) struct Tally<T>(Vec<(T, u32)>);

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Tally<T> {
    pub fn add(&mut self, value: T, weight: u32) {
        match self.0.iter_mut().find(|(known, _)| *known == value) {
            Some((_, count)) => *count += weight,
            None => {
                self.0.truncate(MOST_VALUES - 1);
                self.0.push((value, weight));
            }
        }
        self.0.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        if self.0[0].1 > HIGHEST_COUNT {
            self.0.iter_mut().for_each(|(_, count)| *count /= 2);
        }
    }

    /// Of the wanted values, the commonest and those that come near it.
    pub fn leaders(&self, is_wanted: impl Fn(&T) -> bool) -> impl Iterator<Item = &T> {
        let mut wanted = self.0.iter().filter(move |(value, _)| is_wanted(value)).peekable();
        let highest = wanted.peek().map_or(0, |(_, count)| *count);
        wanted.take_while(move |(_, count)| count * RARE > highest).map(|(value, _)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_distinct_values_does_not_displace_the_common_ones() {
        let mut tally = Tally::default();
        for stray in 2..10_000 {
            [0, 0, 1, stray].into_iter().for_each(|value| tally.add(value, 20));
        }
        assert_eq!(tally.leaders(|_| true).collect::<Vec<_>>(), [&0, &1]);
        assert_eq!(tally.0.len(), MOST_VALUES);
    }
}
