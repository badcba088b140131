//! Reads a list's lines into its entries.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use bytes::Bytes;
use http::Method;
use regex::{Captures, Regex};

use super::line::{self, Body};
use super::{Entry, ListedRequest, UrlList, access_log};
use crate::plan::text_file::{at_line, read_bytes, read_lossy};
use crate::plan::{Escape, Header, PlanError, RequestSpec, Target};

const LARGEST_FILE: u64 = 1 << 30;
const LONGEST_VARIABLE: usize = 4096;

/// siege's `${NAME}` and `$(NAME)`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$[{(](\w+)[})]").expect("the pattern is valid"));

struct Reader {
    list: UrlList,
    /// Checks the paths that have no server of their own.
    anywhere: Target,
    variables: HashMap<String, String>,
    /// By method, the one request of all the entries that have no headers or body of their own.
    bare: HashMap<Option<Method>, u32>,
    /// Headers and a body may still follow the last entry.
    is_open: bool,
}

impl UrlList {
    /// Reads a list, and the bodies that it names. An error gives the file and line.
    pub fn load(path: &Path) -> Result<UrlList, PlanError> {
        let mut reader = Reader {
            list: UrlList {
                path: path.into(),
                server: None,
                paths: Vec::new(),
                entries: Vec::new(),
                requests: Vec::new(),
                body_files: BTreeMap::new(),
                step_entries: Vec::new(),
                left_out: 0,
            },
            anywhere: "localhost".parse()?,
            variables: HashMap::new(),
            bare: HashMap::new(),
            is_open: false,
        };
        // A log may hold any bytes that a client sent, so only a list has to be UTF-8.
        let (text, is_damaged) = read_lossy(path, LARGEST_FILE)?;
        let lines = || text.lines().flat_map(|line| line.split('\r')).map(str::trim);
        let is_log = access_log::is_among(lines());
        for (line, number) in lines().zip(1..) {
            let taken = if is_log {
                reader.take_logged(line)
            } else if is_damaged && line.contains(char::REPLACEMENT_CHARACTER) {
                Err(PlanError::new("it is not UTF-8 text: unpack it, or save it as UTF-8"))
            } else {
                reader.take(line, number)
            };
            taken.map_err(|problem| at_line(path, number, problem))?;
        }
        if reader.list.entries.is_empty() {
            let problem = match is_log {
                true => "this access log has no GET or HEAD request: give one that has",
                false => "it is empty: give one URL or path a line",
            };
            return Err(at_line(path, 1, problem));
        }
        reader.list.choose_steps();
        Ok(reader.list)
    }
}

impl Reader {
    fn take_logged(&mut self, line: &str) -> Result<(), PlanError> {
        let Some(method) = access_log::request(line, &mut self.list.paths) else {
            self.list.left_out += usize::from(!line.is_empty());
            return Ok(());
        };
        self.end_entry(Some(method), false)
    }

    fn take(&mut self, line: &str, number: usize) -> Result<(), PlanError> {
        self.is_open &= !line.is_empty();
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let line = VARIABLE.replace_all(line, |found: &Captures| {
            self.variables.get(&found[1]).map_or(&found[0], String::as_str).to_owned()
        });
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
        };
        let named = |separator| line.split_once(separator).filter(|(name, _)| is_name(name.trim()));
        if let Some((name, value)) = named('=') {
            if value.len() > LONGEST_VARIABLE {
                return Err(PlanError::new("a variable's value is over 4 KiB: shorten it"));
            }
            self.variables.insert(name.trim().into(), value.trim().into());
        } else if let Some(file) = line.strip_prefix('@').filter(|_| self.is_open) {
            let body = self.body(Body::File(file))?;
            self.last_request().body = Some(body);
        } else if let Some((name, value)) =
            named(':').filter(|(_, value)| self.is_open && !value.starts_with("//"))
        {
            self.add_header(Header::new(name.trim(), value)?)?;
        } else {
            self.add_entry(line::parse(&line)?, number)?;
        }
        Ok(())
    }

    fn add_entry(&mut self, request: line::Line, number: usize) -> Result<(), PlanError> {
        if request.method == Some(Method::CONNECT) {
            return Err(PlanError::new("CONNECT gets no reply to time: remove this line"));
        }
        let is_whole = self.add_path(&request.url, number)?;
        self.end_entry(request.method, is_whole)?;
        self.is_open = request.continues;
        if let Some(kind) = request.implied_type {
            self.add_header(Header::new("Content-Type", kind)?)?;
            self.last_request().implies_type = true;
        }
        if let Some(body) = request.body {
            let body = self.body(body)?;
            self.last_request().body = Some(body);
        }
        request.headers.into_iter().try_for_each(|header| self.add_header(header))
    }

    /// Makes an entry of the path that was added last.
    fn end_entry(&mut self, method: Option<Method>, is_whole: bool) -> Result<(), PlanError> {
        if self.list.paths.len() as u64 > LARGEST_FILE {
            return Err(PlanError::new("the paths up to here are over 1 GiB: use a shorter list"));
        }
        let UrlList { paths, entries, requests, .. } = &mut self.list;
        let bare = *self.bare.entry(method).or_insert_with_key(|method| {
            requests.push(ListedRequest { method: method.clone(), ..ListedRequest::default() });
            requests.len() as u32 - 1
        });
        entries.push(Entry { end: paths.len() as u32, is_whole, step: 0, request: bare });
        Ok(())
    }

    /// Says whether `url` is a whole URL.
    fn add_path(&mut self, url: &str, number: usize) -> Result<bool, PlanError> {
        if VARIABLE.is_match(url) {
            return Err(PlanError::new(
                "a variable has no value: add NAME=value above this line, or write its $ as %24",
            ));
        }
        let is_whole = !url.starts_with('/');
        // siege takes `host:8080` and `www.host.test/a`, but `a.html` could be a file's name.
        let host = url.split(['/', '?']).next().unwrap_or_default();
        let has_host =
            host.contains(':') || host == "localhost" || host.contains('.') && url.contains('/');
        if is_whole && !has_host {
            return Err(PlanError::new(
                "give a path that starts with /, or a URL that starts with http:// or https://",
            ));
        }
        let target = if is_whole { url.parse()? } else { self.anywhere.with_path(url)? };
        Escape::Path.write(target.path().as_bytes(), &mut self.list.paths);
        if is_whole {
            let (first, _) = self.list.server.get_or_insert_with(|| (target.clone(), number));
            if !target.is_same_server(first) {
                return Err(PlanError::new(
                    "this URL has another server or user than the first: use a file and a run for each",
                ));
            }
        }
        Ok(is_whole)
    }

    /// The last entry's request, which from now on no other entry shares.
    fn last_request(&mut self) -> &mut ListedRequest {
        let UrlList { entries, requests, .. } = &mut self.list;
        let entry = entries.last_mut().expect("an entry is open");
        let method = requests[entry.request as usize].method.clone();
        if self.bare.get(&method) == Some(&entry.request) {
            entry.request = requests.len() as u32;
            requests.push(ListedRequest { method, ..ListedRequest::default() });
        }
        &mut requests[entry.request as usize]
    }

    fn add_header(&mut self, header: Header) -> Result<(), PlanError> {
        if header.is("transfer-encoding") {
            return Err(PlanError::new("throng sends the body's length itself: drop this header"));
        }
        if !header.is("content-length") {
            self.last_request().headers.push(header);
        }
        Ok(())
    }

    /// A file is found from the current folder, as vegeta and siege find it, and is read once.
    fn body(&mut self, body: Body) -> Result<Bytes, PlanError> {
        let path = match body {
            Body::Bytes(bytes) => return Ok(bytes.into()),
            Body::File(name) => Path::new(name),
        };
        if !self.list.body_files.contains_key(path) {
            let bytes = read_bytes(path, RequestSpec::MAX_BODY as u64)?;
            self.list.body_files.insert(path.into(), bytes.into());
        }
        Ok(self.list.body_files[path].clone())
    }
}
