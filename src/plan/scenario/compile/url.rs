//! Where a step goes: its `path`, or its `url` with a server of its own.

use toml::Spanned;

use super::Compiler;
use crate::plan::scenario::file::{StepFile, Text};
use crate::plan::scenario::{Escape, Piece, Placeholder, Template};
use crate::plan::{PlanError, Target, redact_query};

const MOST_SERVERS: usize = 16;

pub struct Destination {
    pub server: Option<usize>,
    pub path: Template,
    /// As it was written, without its secrets.
    pub shown: String,
}

impl Compiler<'_> {
    /// A URL's `user:password@` is added to the step's own `headers`.
    pub(super) fn address(
        &mut self,
        step: &Spanned<StepFile>,
        headers: &mut Vec<(String, Template)>,
    ) -> Result<Destination, PlanError> {
        let url = match (&step.get_ref().path, &step.get_ref().url) {
            (Some(path), None) => return self.path(path),
            (None, Some(url)) => url,
            _ => return Err(self.on(step, "give a step one of path and url")),
        };
        let text = url.get_ref();
        let authority = authority_of(text);
        let userinfo = authority.rfind('@').map_or("", |at| &authority[..=at]);
        let (target, path) = self.split_url(url, !userinfo.is_empty())?;
        if let Some(value) = target.basic_auth()
            && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
        {
            headers.push(("Authorization".into(), Template::of_text(&value, Escape::None)));
        }
        let servers = &mut self.scenario.servers;
        let server = servers.iter().position(|known| known.is_same_server(&target));
        let server = server.unwrap_or(servers.len());
        if server == MOST_SERVERS {
            return Err(
                self.on(url, format!("a scenario names up to {MOST_SERVERS} servers: use fewer"))
            );
        } else if server == servers.len() {
            servers.push(format!("{}://{}", target.scheme(), target.authority()).parse()?);
        }
        Ok(Destination {
            server: Some(server),
            path,
            shown: redact_query(&text.replacen(userinfo, "", 1)),
        })
    }

    fn path(&self, place: &Text) -> Result<Destination, PlanError> {
        let text = place.get_ref();
        if text.split_once("://").is_some_and(|(start, _)| !start.contains(['/', '?', '{'])) {
            return Err(self.on(place, "give a path such as /login, or use url for a whole URL"));
        }
        let path = self.template(place, text, Escape::Path, Escape::Component)?;
        Ok(Destination { server: None, path, shown: redact_query(text) })
    }

    /// Fills in the placeholders up to the end of the server's name, and leaves the rest as a path.
    fn split_url(&self, url: &Text, has_user: bool) -> Result<(Target, Template), PlanError> {
        let mut rest = self.template(url, url.get_ref(), Escape::Path, Escape::Component)?.0;
        let (mut server, mut path) = (String::new(), Template::of_text("", Escape::None));
        while let Some(piece) = rest.first() {
            if matches!(piece, Piece::Placeholder(_, Escape::Path)) && server.contains("://") {
                break;
            }
            let piece = rest.remove(0);
            let (value, is_secret) = self.known_at_start(&piece).ok_or_else(|| {
                self.on(url, "its server must be known before the run: write it out, or take it from env or from a fixed value under [vars]")
            })?;
            let is_user =
                has_user && !server.contains('@') && matches!(piece, Piece::Placeholder(..));
            let mut escaped = Vec::new();
            if is_user { Escape::Component } else { Escape::None }.write(&value, &mut escaped);
            server += &String::from_utf8_lossy(&escaped);
            let start = server.find("://").map_or(server.len(), |at| at + 3);
            let end = start + authority_of(&server).len();
            if end < server.len() {
                let mut own = server.split_off(end).into_bytes();
                if matches!(rest.first(), Some(Piece::Text(next)) if next.starts_with(b"/")) {
                    own.pop_if(|last| *last == b'/');
                }
                match is_secret && own.len() > 1 {
                    true => {
                        path.0.push(Piece::Placeholder(Placeholder::Environment(own), Escape::Path))
                    }
                    false => path.push_text(&String::from_utf8_lossy(&own), Escape::Path),
                }
                break;
            }
        }
        if !server.contains("://") {
            return Err(self.on(url, "start url with http:// or https://, or use path"));
        }
        path.0.extend(rest);
        Ok((server.parse().map_err(|problem| self.on(url, problem))?, path))
    }

    /// A piece's value if it is the same for all users, and whether the environment has a part in it.
    fn known_at_start(&self, piece: &Piece) -> Option<(Vec<u8>, bool)> {
        let template = match piece {
            Piece::Placeholder(Placeholder::Variable(index), _)
                if !self.extracted.contains(index) =>
            {
                self.scenario.variables[*index].initial.clone()?
            }
            other => Template(vec![other.clone()]),
        };
        Some((template.constant()?, template.placeholders().next().is_some()))
    }
}

/// What stands between a URL's scheme and its path.
fn authority_of(url: &str) -> &str {
    url.split_once("://").and_then(|(_, rest)| rest.split(['/', '?']).next()).unwrap_or_default()
}
