//! `Array.prototype.sort` with a function, which is asked the same questions in the same order as in Node.
//!
//! Scripts often give one that is not consistent, such as `(a, b) => a > b ? 1 : -1`, and the result then depends on the
//! algorithm. Node's is TimSort: runs that are made long enough by insertion, and merged with galloping.

use rquickjs::convert::Coerced;
use rquickjs::{Function, Object, Result, Value};
use std::ops::Range;

/// After this many items in a row from one run, a merge starts to gallop.
const GALLOP_AFTER: usize = 7;
/// An array that is shorter is one run.
const SHORTEST_MERGED: usize = 64;

/// As the standard says, `undefined` goes to the end, and holes go after that.
pub fn sort<'js>(array: Object<'js>, len: u32, compare: Function<'js>) -> Result<()> {
    let (mut values, mut undefined) = (Vec::new(), 0);
    for index in 0..len {
        match array.get::<_, Value>(index)? {
            value if value.is_undefined() => undefined += usize::from(array.contains_key(index)?),
            value => values.push(value),
        }
    }
    let compare = |a: u32, b: u32| {
        let Coerced::<f64>(order) = compare.call((values[a as usize].clone(), values[b as usize].clone()))?;
        Ok(order < 0.0)
    };
    let mut sorter = Sorter { items: (0..values.len() as u32).collect(), is_less: compare, gallop_after: GALLOP_AFTER };
    sorter.sort()?;
    for index in 0..len {
        match sorter.items.get(index as usize) {
            Some(&item) => array.set(index, values[item as usize].clone())?,
            None if (index as usize) < values.len() + undefined => array.set(index, rquickjs::Undefined)?,
            None => array.remove(index)?,
        }
    }
    Ok(())
}

struct Sorter<F> {
    items: Vec<u32>,
    is_less: F,
    gallop_after: usize,
}

/// Returns how many items at the start of `run` are before the place that is looked for. The search starts at `hint`.
fn gallop(run: &[u32], hint: usize, is_before: impl Fn(u32) -> Result<bool>) -> Result<usize> {
    let goes_up = is_before(run[hint])?;
    let (mut near, mut far, most) = (0, 1, if goes_up { run.len() - hint } else { hint + 1 });
    while far < most && is_before(run[if goes_up { hint + far } else { hint - far }])? == goes_up {
        (near, far) = (far, 2 * far + 1);
    }
    let far = far.min(most);
    let (mut low, mut high) = if goes_up { (hint + near + 1, hint + far) } else { (hint + 1 - far, hint - near) };
    while low < high {
        let middle = low.midpoint(high);
        if is_before(run[middle])? { low = middle + 1 } else { high = middle }
    }
    Ok(high)
}

impl<F: Fn(u32, u32) -> Result<bool>> Sorter<F> {
    fn sort(&mut self) -> Result<()> {
        let (len, mut runs) = (self.items.len(), Vec::<Range<usize>>::new());
        let mut shortest = len;
        let mut has_remainder = false;
        while shortest >= SHORTEST_MERGED {
            (has_remainder, shortest) = (has_remainder || shortest % 2 == 1, shortest / 2);
        }
        let mut start = 0;
        while start < len {
            let sorted = self.find_run(start)?;
            let end = sorted.max((start + shortest + usize::from(has_remainder)).min(len));
            self.insert(start, sorted..end)?;
            runs.push(start..end);
            start = end;
            self.collapse(&mut runs, false)?;
        }
        self.collapse(&mut runs, true)
    }

    /// Returns where the run ends. One that descends is reversed.
    fn find_run(&mut self, start: usize) -> Result<usize> {
        let falls = |at: usize| (self.is_less)(self.items[at], self.items[at - 1]);
        if start + 1 == self.items.len() {
            return Ok(start + 1);
        }
        let (descends, mut end) = (falls(start + 1)?, start + 2);
        while end < self.items.len() && falls(end)? == descends {
            end += 1;
        }
        if descends {
            self.items[start..end].reverse();
        }
        Ok(end)
    }

    /// Adds each item of `unsorted` to the run from `start` on.
    fn insert(&mut self, start: usize, unsorted: Range<usize>) -> Result<()> {
        for at in unsorted {
            let (mut low, mut high) = (start, at);
            while low < high {
                let middle = low.midpoint(high);
                if (self.is_less)(self.items[at], self.items[middle])? { high = middle } else { low = middle + 1 }
            }
            self.items[low..=at].rotate_right(1);
        }
        Ok(())
    }

    /// Merges runs until each is longer than the next two together, or with `is_last`, until there is one.
    fn collapse(&mut self, runs: &mut Vec<Range<usize>>, is_last: bool) -> Result<()> {
        while let Some(at) = runs.len().checked_sub(2) {
            let is_balanced = |at: usize| at < 2 || runs[at - 2].len() > runs[at - 1].len() + runs[at].len();
            let at = if is_last || !is_balanced(at + 1) || !is_balanced(at) {
                at - usize::from(at > 0 && runs[at - 1].len() < runs[at + 1].len())
            } else if runs[at].len() <= runs[at + 1].len() {
                at
            } else {
                break;
            };
            let second = runs.remove(at + 1);
            self.merge(runs[at].clone(), second.clone())?;
            runs[at].end = second.end;
        }
        Ok(())
    }

    /// How many items of `run` are not greater than `key`.
    fn up_to(&self, key: u32, run: &[u32], hint: usize) -> Result<usize> {
        gallop(run, hint, |item| Ok(!(self.is_less)(key, item)?))
    }

    /// How many items of `run` are less than `key`.
    fn below(&self, key: u32, run: &[u32], hint: usize) -> Result<usize> {
        gallop(run, hint, |item| (self.is_less)(item, key))
    }

    fn merge(&mut self, mut first: Range<usize>, mut second: Range<usize>) -> Result<()> {
        // What is at either end may be in its place already.
        first.start += self.up_to(self.items[second.start], &self.items[first.clone()], 0)?;
        if first.is_empty() {
            return Ok(());
        }
        second.end =
            second.start + self.below(self.items[first.end - 1], &self.items[second.clone()], second.len() - 1)?;
        if second.is_empty() {
            return Ok(());
        }
        let (whole, is_upwards) = (first.start..second.end, first.len() <= second.len());
        let [a, b] = [first, second].map(|run| self.items[run].to_vec());
        let (short, long) = if is_upwards { (&a[..], &b[..]) } else { (&b[..], &a[..]) };
        let mut merge = Merge { runs: [short, long], is_upwards, merged: Vec::with_capacity(whole.len()) };
        self.interleave(&mut merge)?;
        merge.take(LONG, merge.runs[LONG].len());
        merge.take(SHORT, merge.runs[SHORT].len());
        if !is_upwards {
            merge.merged.reverse();
        }
        self.items[whole].copy_from_slice(&merge.merged);
        Ok(())
    }

    /// Takes items until the rest of the long run, and then that of the short one, are all that is left to take.
    fn interleave(&mut self, merge: &mut Merge<'_>) -> Result<()> {
        let [first, second] = if merge.is_upwards { [SHORT, LONG] } else { [LONG, SHORT] };
        let mut is_over = merge.take(LONG, 1);
        while !is_over {
            let mut wins = [0; 2];
            while wins.iter().all(|&wins| wins < self.gallop_after) {
                let winner = if (self.is_less)(merge.next(second), merge.next(first))? { LONG } else { SHORT };
                (wins[winner], wins[1 - winner]) = (wins[winner] + 1, 0);
                if merge.take(winner, 1) {
                    return Ok(());
                }
            }
            self.gallop_after += 1;
            loop {
                self.gallop_after = (self.gallop_after - 1).max(1);
                for (run, other) in [(first, second), (second, first)] {
                    let (items, key) = (merge.runs[run], merge.next(other));
                    let hint = if merge.is_upwards { 0 } else { items.len() - 1 };
                    let before =
                        if run == first { self.up_to(key, items, hint) } else { self.below(key, items, hint) }?;
                    wins[run] = if merge.is_upwards { before } else { items.len() - before };
                    is_over = merge.take(run, wins[run]) || merge.take(other, 1);
                    if is_over {
                        return Ok(());
                    }
                }
                if wins.iter().all(|&wins| wins < GALLOP_AFTER) {
                    break;
                }
            }
            self.gallop_after += 1;
        }
        Ok(())
    }
}

const SHORT: usize = 0;
const LONG: usize = 1;

/// It goes up from the start if the first run is the short one, and otherwise down from the end.
struct Merge<'a> {
    runs: [&'a [u32]; 2],
    is_upwards: bool,
    merged: Vec<u32>,
}

impl Merge<'_> {
    fn next(&self, run: usize) -> u32 {
        self.runs[run][if self.is_upwards { 0 } else { self.runs[run].len() - 1 }]
    }

    /// Returns whether the merge is over. The last item of the short run is known to come last.
    fn take(&mut self, run: usize, count: usize) -> bool {
        let items = &mut self.runs[run];
        if self.is_upwards {
            self.merged.extend(items.split_off(..count).unwrap_or_default());
        } else {
            self.merged.extend(items.split_off(items.len() - count..).unwrap_or_default().iter().rev());
        }
        self.runs[LONG].is_empty() || self.runs[SHORT].len() <= 1
    }
}
