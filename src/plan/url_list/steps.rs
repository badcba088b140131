//! Which URLs of a list get figures of their own. Each of those is a step of the run.

use std::cmp::Reverse;

use http::Method;
use indexmap::IndexMap;

use super::UrlList;
use crate::plan::redact::redact_query;
use crate::plan::scenario::numbered;

/// Each step costs a worker its own histograms in every second.
const MOST_URLS: usize = 50;
/// The most frequent URLs are found among this many entries, spread over the list.
const MOST_COUNTED: usize = 100_000;
const LONGEST_NAME: usize = 200;

impl UrlList {
    /// The most frequent URLs become steps, in the list's order. The rest share one step after them.
    pub(super) fn choose_steps(&mut self) {
        let key = |index: usize| {
            let (path, entry, request) = self.entry(index as u64);
            (path, entry.is_whole, &request.method)
        };
        let count = self.entries.len();
        let (mut urls, mut random) = (IndexMap::new(), fastrand::Rng::with_seed(0));
        // An even stride could fall in step with a list that repeats itself.
        let stride = count.div_ceil(MOST_COUNTED);
        for start in (0..count).step_by(stride) {
            let index = random.usize(start..count.min(start + stride));
            urls.entry(key(index)).or_insert((0, index)).0 += 1;
        }
        urls.sort_by_key(|_, (times, _)| Reverse(*times));
        urls.truncate(MOST_URLS);
        urls.sort_by_key(|_, (_, first)| *first);
        let step = |index| urls.get_index_of(&key(index)).unwrap_or(urls.len()) as u8;
        let steps = Vec::from_iter((0..count).map(step));
        self.step_entries = urls.values().map(|(_, first)| *first).collect();
        self.entries.iter_mut().zip(steps).for_each(|(entry, step)| entry.step = step);
    }

    /// `method` is that of the entries which name none.
    pub(crate) fn step_names(&self, method: &Method) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for index in &self.step_entries {
            let (path, _, request) = self.entry(*index as u64);
            let path = redact_query(&String::from_utf8_lossy(path));
            let method = request.method.as_ref().unwrap_or(method);
            let plain = format!("{method} {path:.LONGEST_NAME$}");
            names.push(numbered(plain, |name| names.iter().any(|taken| taken == name)));
        }
        if self.entries.iter().any(|entry| usize::from(entry.step) == names.len()) {
            names.push("other URLs".into());
        }
        names
    }
}
