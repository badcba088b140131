//! The servers of a scenario, and what each of them is sent with every request.

use url::Url;

use crate::plan::{Plan, PlanError, Scenario, Target, Template};
use crate::workload::defaults::RequestDefaults;

pub struct Origin {
    pub target: Target,
    /// What comes before the path, in a request for a proxy.
    pub prefix: String,
    pub headers: Vec<(String, Template)>,
    /// The server as cookies and redirects see it: by its `Host` header.
    pub site: Url,
}

impl Origin {
    /// The run's own server. Only it gets the URL's credentials, `-H` and `[headers]`.
    pub fn own(plan: &Plan, scenario: &Scenario) -> Result<Self, PlanError> {
        let is_given = |name: &str| {
            plan.request.header(name).is_some()
                || plan.request.no_keepalive && name.eq_ignore_ascii_case("connection")
        };
        let shared = scenario.headers.iter().filter(|(name, _)| !is_given(name));
        Self::new(plan, scenario, shared)
    }

    pub fn other(plan: &Plan, scenario: &Scenario, target: &Target) -> Result<Self, PlanError> {
        let mut plan = Plan { target: target.clone(), ..plan.clone() };
        plan.request.no_keepalive = plan.request.closes();
        plan.request.headers.clear();
        Self::new(&plan, scenario, std::iter::empty())
    }

    fn new<'a>(
        plan: &Plan,
        scenario: &Scenario,
        shared: impl Iterator<Item = &'a (String, Template)>,
    ) -> Result<Self, PlanError> {
        let RequestDefaults { prefix, headers } = RequestDefaults::new(plan);
        let (mut headers, _) = scenario.common_headers(&headers)?;
        for header in shared.cloned() {
            match headers.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case(&header.0)) {
                Some(default) => *default = header,
                None => headers.push(header),
            }
        }
        let host = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("host"));
        let host = host.and_then(|(_, value)| String::from_utf8(value.constant()?).ok());
        let host = host.as_deref().unwrap_or(plan.target.authority());
        let site = Url::parse(&format!("{}://{host}/", plan.target.scheme())).map_err(|error| {
            PlanError::new(format!("cookies need a valid Host ({error}): check the URL and -H"))
        })?;
        Ok(Self { target: plan.target.clone(), prefix, headers, site })
    }

    /// Whether `other` names this server, by its address or by its `Host` header.
    pub fn is_same(&self, other: &Self) -> bool {
        other.target.is_same_server(&self.target) || other.site.origin() == self.site.origin()
    }
}
