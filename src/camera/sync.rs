//! Pairs colour and depth images by their stamps.

use std::collections::BTreeMap;
use std::time::Duration;

/// Holds the latest images of both streams, and hands out the newest usable pair.
pub struct Synchroniser<T> {
    tolerance: Duration,
    capacity: usize,
    colour: BTreeMap<Duration, T>,
    depth: BTreeMap<Duration, T>,
    /// The colour stamp of the last pair taken. Time never runs backwards from it.
    taken: Option<Duration>,
}

impl<T> Synchroniser<T> {
    /// Images pair up if their stamps differ by no more than `tolerance`. Of each stream, `capacity` may wait.
    pub fn new(tolerance: Duration, capacity: usize) -> Self {
        Self { tolerance, capacity, colour: BTreeMap::new(), depth: BTreeMap::new(), taken: None }
    }

    /// Adds a colour image.
    pub fn add_colour(&mut self, stamp: Duration, image: T) {
        if Some(stamp) > self.taken {
            keep_latest(&mut self.colour, self.capacity, stamp, image);
        }
    }

    /// Adds a depth image.
    pub fn add_depth(&mut self, stamp: Duration, image: T) {
        keep_latest(&mut self.depth, self.capacity, stamp, image);
    }

    /// Takes the newest colour and depth pair for which `prepare` succeeds, and drops everything older.
    /// With pairs but no success, gives the error of the oldest, which has waited longest.
    pub fn take<R, E>(&mut self, mut prepare: impl FnMut(&T, &T) -> Result<R, E>) -> Result<Option<(T, T, R)>, E> {
        let mut outcome = Ok(None);
        for (&stamp, colour) in self.colour.iter().rev() {
            let Some((&partner, depth)) =
                nearest(&self.depth, stamp).filter(|(partner, _)| partner.abs_diff(stamp) <= self.tolerance)
            else {
                continue;
            };
            match prepare(colour, depth) {
                Ok(prepared) => {
                    self.taken = Some(stamp);
                    return Ok(take_until(&mut self.colour, stamp)
                        .zip(take_until(&mut self.depth, partner))
                        .map(|(c, d)| (c, d, prepared)));
                }
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Drops every image, as when time has jumped back.
    pub fn restart(&mut self) {
        *self = Self::new(self.tolerance, self.capacity);
    }

    /// Takes the oldest colour image, with its partner if it has one, if it is from before `due` or would soon be dropped.
    pub fn take_oldest(&mut self, due: Duration) -> Option<(T, Option<T>)> {
        let (&stamp, _) = self.colour.first_key_value()?;
        self.depth = self.depth.split_off(&stamp.saturating_sub(self.tolerance));
        if stamp >= due && self.colour.len().max(self.depth.len()) < self.capacity {
            return None;
        }
        let partner = nearest(&self.depth, stamp).map(|(&at, _)| at).filter(|at| at.abs_diff(stamp) <= self.tolerance);
        self.taken = Some(stamp);
        Some((self.colour.remove(&stamp)?, partner.and_then(|at| take_until(&mut self.depth, at))))
    }

    /// The closest that any waiting colour and depth stamps come, if that is too far to pair.
    pub fn skew(&self) -> Option<Duration> {
        let gaps = self.colour.keys().filter_map(|&stamp| Some(nearest(&self.depth, stamp)?.0.abs_diff(stamp)));
        gaps.min().filter(|&gap| gap > self.tolerance)
    }
}

fn keep_latest<T>(waiting: &mut BTreeMap<Duration, T>, capacity: usize, stamp: Duration, image: T) {
    waiting.insert(stamp, image);
    if waiting.len() > capacity {
        waiting.pop_first();
    }
}

fn take_until<T>(waiting: &mut BTreeMap<Duration, T>, stamp: Duration) -> Option<T> {
    *waiting = waiting.split_off(&stamp);
    waiting.remove(&stamp)
}

/// Whether a clock has been reset. One that goes back by a little is being corrected, or its stamps are out of order.
pub fn has_jumped_back(before: Duration, now: Duration) -> bool {
    now + Duration::from_millis(100) < before
}

/// The entry whose stamp is closest to this one.
pub fn nearest<T>(stamped: &BTreeMap<Duration, T>, stamp: Duration) -> Option<(&Duration, &T)> {
    let neighbours = [stamped.range(..=stamp).next_back(), stamped.range(stamp..).next()];
    neighbours.into_iter().flatten().min_by_key(|(other, _)| other.abs_diff(stamp))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(colour: &[u64], depth: &[u64]) -> Synchroniser<u64> {
        let mut sync = Synchroniser::new(Duration::from_millis(10), 16);
        colour.iter().for_each(|&ms| sync.add_colour(Duration::from_millis(ms), ms));
        depth.iter().for_each(|&ms| sync.add_depth(Duration::from_millis(ms), ms));
        sync
    }

    fn take_known_until(sync: &mut Synchroniser<u64>, known: u64) -> Result<Option<(u64, u64, ())>, u64> {
        sync.take(|&colour, _| if colour <= known { Ok(()) } else { Err(colour) })
    }

    #[test]
    fn the_newest_pair_with_a_transform_is_taken_and_older_ones_never_are() {
        let mut sync = filled(&[0, 33, 66, 99], &[2, 35, 68]);
        assert_eq!(take_known_until(&mut sync, 40), Ok(Some((33, 35, ()))));
        assert_eq!(take_known_until(&mut sync, 40), Err(66));
        assert_eq!(take_known_until(&mut sync, 99), Ok(Some((66, 68, ()))));
        sync.add_colour(Duration::from_millis(50), 50);
        sync.add_depth(Duration::from_millis(50), 50);
        assert_eq!(take_known_until(&mut sync, 99), Ok(None));
    }

    #[test]
    fn drifting_streams_do_not_pair_and_their_skew_is_known() {
        let mut sync = filled(&[0, 100], &[30, 140]);
        assert_eq!((take_known_until(&mut sync, 999), sync.skew()), (Ok(None), Some(Duration::from_millis(30))));
    }

    #[test]
    fn a_stream_without_a_partner_takes_bounded_memory() {
        assert_eq!(filled(&(0..1000).collect::<Vec<_>>(), &[]).colour.len(), 16);
    }
}
