//! Finds one value in a JSON body without building the rest.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The value as the server wrote it, or `None` if it is not there or the body is not JSON.
pub fn find<'a>(body: &'a [u8], pointer: &[String]) -> Option<&'a str> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut reader = serde_json::Deserializer::from_slice(body);
    let found = Walk(pointer).deserialize(&mut reader).ok()?;
    reader.end().ok().and(found).map(RawValue::get)
}

/// The tokens that are still to be followed.
struct Walk<'p>(&'p [String]);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = Option<&'de RawValue>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        if self.0.is_empty() {
            <&RawValue>::deserialize(reader).map(Some)
        } else {
            reader.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(is_wanted) = members.next_key_seed(KeyIs(&self.0[0]))? {
            if is_wanted {
                found = members.next_value_seed(Walk(&self.0[1..]))?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        for _ in 0..self.0[0].parse().unwrap_or(usize::MAX) {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(None);
            }
        }
        let Some(found) = items.next_element_seed(Walk(&self.0[1..]))? else { return Ok(None) };
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found)
    }
}

/// Compares a key without copying it.
struct KeyIs<'p>(&'p str);

impl<'de> DeserializeSeed<'de> for KeyIs<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<bool, D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyIs<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<bool, E> {
        Ok(key == self.0)
    }
}

#[test]
fn it_finds_what_serde_jsons_own_pointer_does() {
    let body = r#"{"a": [1, {"b\u0063": "x"}, []], "": null, "n": 1.50, "a2": {"0": true}}"#;
    let whole: serde_json::Value = serde_json::from_str(body).unwrap();
    for pointer in
        ["", "/", "/a", "/a/0", "/a/1/bc", "/a/2/0", "/a/3", "/a/x", "/a/0/0", "/n", "/a2/0", "/z"]
    {
        let tokens: Vec<String> = pointer.split('/').skip(1).map(String::from).collect();
        let found = find(body.as_bytes(), &tokens).map(|raw| serde_json::from_str(raw).unwrap());
        assert_eq!(found.as_ref(), whole.pointer(pointer), "{pointer}");
    }
    assert_eq!(find(br#"{"a": 1, "b": "#, &["a".into()]), None);
}
