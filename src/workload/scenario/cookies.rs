//! One user's cookies, by RFC 6265 and within a browser's limits. Unlike a browser, it keeps a
//! cookie without `Domain` from the other ports and schemes of its host.

use std::cmp::Reverse;
use std::time::{SystemTime, UNIX_EPOCH};

use cookie_store::{Cookie, CookieDomain, CookieExpiration};
use percent_encoding::percent_decode_str;
use url::Url;

/// Chrome and Firefox keep this many cookies for one site.
const MOST_COOKIES: usize = 180;
/// A browser ignores a cookie whose name and value are longer than this together.
const LONGEST_COOKIE: usize = 4096;

#[derive(Default)]
pub struct CookieJar {
    /// In the order of sending: longer paths first, then older cookies first (RFC 6265, 5.4).
    cookies: Vec<Stored>,
    /// Counts the times that cookies were set or sent.
    clock: u64,
}

struct Stored {
    cookie: Cookie<'static>,
    /// The one origin that gets it, unless it names a domain.
    origin: Option<usize>,
    created: u64,
    last_used: u64,
}

impl Stored {
    fn is_for(&self, origin: usize) -> bool {
        self.origin.is_none_or(|own| own == origin)
    }
}

impl CookieJar {
    pub fn is_empty(&self) -> bool {
        self.cookies.is_empty()
    }

    /// The value of the `Cookie` header for a request to `url`.
    pub fn header(&mut self, origin: usize, url: &Url) -> Vec<u8> {
        self.clock += 1;
        self.cookies.retain(|stored| !stored.cookie.is_expired());
        let mut header = Vec::new();
        for Stored { cookie, last_used, .. } in
            self.cookies.iter_mut().filter(|it| it.is_for(origin))
        {
            if cookie.matches(url) {
                *last_used = self.clock;
                let separator = if header.is_empty() { "" } else { "; " };
                for part in [separator, cookie.name(), "=", cookie.value()] {
                    header.extend_from_slice(part.as_bytes());
                }
            }
        }
        header
    }

    /// A cookie's value as a page's script would use it: without quotes or percent-encoding. Of
    /// several with this name, one that goes to `url` comes first.
    pub fn value(&self, name: &str, origin: usize, url: &Url) -> Option<Vec<u8>> {
        let cookies = self.cookies.iter().filter(|it| it.is_for(origin)).map(|it| &it.cookie);
        let named =
            cookies.filter(|it| it.name() == name && it.domain.matches(url) && !it.is_expired());
        let cookie = named.min_by_key(|cookie| !cookie.matches(url))?;
        Some(percent_decode_str(cookie.value_trimmed()).collect())
    }

    /// Takes a `Set-Cookie` value. One that is malformed or for another site is ignored.
    pub fn store(&mut self, line: &str, origin: usize, url: &Url) {
        let Ok(mut cookie) = Cookie::parse(line.to_owned(), url) else { return };
        if line.contains(['\r', '\n'])
            || cookie.name().len() + cookie.value().len() > LONGEST_COOKIE
        {
            return;
        }
        // The library reads only a few spellings of a date.
        if cookie.max_age().is_none() {
            cookie.expires = expiry(line);
        }
        self.clock += 1;
        let own = matches!(cookie.domain, CookieDomain::HostOnly(_)).then_some(origin);
        let replaced = self.cookies.iter().position(|stored @ Stored { cookie: old, .. }| {
            stored.is_for(origin)
                && old.name() == cookie.name()
                && *old.path == *cookie.path
                && old.domain.as_cow() == cookie.domain.as_cow()
        });
        let created = replaced.map_or(self.clock, |index| self.cookies.remove(index).created);
        if cookie.is_expired() {
            return;
        }
        let ages = self.cookies.iter().map(|stored| (stored.last_used, stored.created));
        if self.cookies.len() == MOST_COOKIES
            && let Some((_, least_recently_used)) = ages.zip(0..).min()
        {
            self.cookies.remove(least_recently_used);
        }
        self.cookies.push(Stored { cookie, origin: own, created, last_used: self.clock });
        self.cookies.sort_by_key(|stored| (Reverse(stored.cookie.path.len()), stored.created));
    }
}

/// The last `Expires` attribute that holds a date decides.
fn expiry(line: &str) -> CookieExpiration {
    let attributes = line.split(';').skip(1).filter_map(|attribute| attribute.split_once('='));
    let dates = attributes.filter(|(name, _)| name.trim().eq_ignore_ascii_case("expires"));
    match dates.filter_map(|(_, date)| parse_date(date)).last() {
        Some(date) => {
            let left = date.duration_since(SystemTime::now()).unwrap_or_default();
            (left.as_secs_f64().ceil() as u64).into()
        }
        None => CookieExpiration::SessionEnd,
    }
}

/// RFC 6265, 5.1.1: the parts may come in any order, and other words, such as a zone, are ignored.
fn parse_date(text: &str) -> Option<SystemTime> {
    const MONTHS: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let number = |word: &str, least: usize, most: usize| {
        let digits = word.bytes().take_while(u8::is_ascii_digit).count();
        word[..digits].parse::<u32>().ok().filter(|_| (least..=most).contains(&digits))
    };
    let time_of = |word: &str| {
        let mut fields = word.split(':').map(|field| number(field, 1, 2));
        Some((fields.next()??, fields.next()??, fields.next()??))
    };
    let month_of = |word: &str| {
        let start = word.get(..3)?;
        MONTHS.iter().position(|month| month.eq_ignore_ascii_case(start))
    };
    let (mut time, mut day, mut month, mut year) = (None, None, None, None);
    for word in text.split(|c: char| c == ' ' || c == '\t' || c.is_ascii_punctuation() && c != ':')
    {
        if time.is_none() && time_of(word).is_some() {
            time = time_of(word);
        } else if day.is_none() && number(word, 1, 2).is_some() {
            day = number(word, 1, 2);
        } else if month.is_none() && month_of(word).is_some() {
            month = month_of(word);
        } else if year.is_none() {
            year = number(word, 2, 4);
        }
    }
    let ((hour, minute, second), day, month) = (time?, day?, month? + 1);
    let year = match year? {
        year @ ..70 => year + 2000,
        year @ 70..100 => year + 1900,
        100..1601 => return None,
        1601..1970 => return Some(UNIX_EPOCH),
        year => year,
    };
    let date = format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z");
    humantime::parse_rfc3339(&date).ok().filter(|_| second < 60)
}
