//! The functions behind `k6/html`. JavaScript knows a node by its place in the document.

use std::collections::HashMap;
use std::rc::Rc;

use dom_query::{Document, Matcher, NodeId, NodeRef};
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result, Value};
use serde_json::json;

use super::convert::{Bytes, Text};
use crate::workload::k6::quickjs::Handle;
use crate::workload::k6::vu::Vu;

struct Page {
    document: Document,
    nodes: Vec<NodeId>,
    places: HashMap<NodeId, usize>,
}

impl Page {
    fn parse(html: &str) -> Self {
        let document = Document::from(html);
        let root = document.root();
        let nodes =
            Vec::from_iter([root.id].into_iter().chain(root.descendants_it().map(|it| it.id)));
        Self { places: nodes.iter().copied().zip(0..).collect(), nodes, document }
    }

    /// Answers a question about a node. An invalid selector matches nothing, as in k6.
    fn ask(&self, place: usize, question: &str, selector: &str) -> Option<serde_json::Value> {
        let node = self.document.tree.get(self.nodes.get(place)?)?;
        let place = |node: NodeRef| self.places.get(&node.id).copied();
        let matcher = Matcher::new(selector).ok();
        let matches = |node: &NodeRef| {
            node.is_element() && matcher.as_ref().is_some_and(|it| node.is_match(it))
        };
        Some(match question {
            "find" => json!(Vec::from_iter(node.descendants_it().filter(matches).map(place))),
            "matches" => json!(matches(&node)),
            "parent" => json!(place(node.parent()?)),
            "children" => json!(Vec::from_iter(node.children().into_iter().map(place))),
            "name" => json!(*node.node_name()?),
            "text" => json!(*node.text()),
            "html" => json!(*node.try_inner_html()?),
            _ => {
                let pairs = node
                    .attrs()
                    .into_iter()
                    .map(|it| [it.name.local.to_string(), it.value.to_string()]);
                json!(Vec::from_iter(pairs))
            }
        })
    }
}

pub fn install<'js>(host: &Object<'js>, _: &Rc<Vu>) -> Result<()> {
    let parse = |ctx: Ctx<'js>, Bytes(html)| {
        Handle::wrap(ctx, Rc::new(Page::parse(&String::from_utf8_lossy(&html))))
    };
    let ask = |ctx: Ctx<'js>, page: Value<'js>, place: usize, question: String, Text(selector)| {
        let answer = Handle::unwrap::<Page>(&page)?.ask(place, &question, &selector);
        answer.map(|answer| ctx.json_parse(answer.to_string())).transpose()
    };
    host.set("parse", Func::from(parse))?;
    host.set("ask", Func::from(ask))
}
