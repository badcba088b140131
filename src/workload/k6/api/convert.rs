//! JavaScript's values as the Rust functions take them.

use rquickjs::{ArrayBuffer, Coerced, Ctx, Error, Exception, FromJs, Result, Value};

use crate::workload::k6::options::Tags;
use crate::workload::k6::quickjs::bytes_of;

pub fn throw(ctx: &Ctx, message: impl AsRef<str>) -> Error {
    Exception::throw_message(ctx, message.as_ref())
}

/// Any value, as `String` would turn it into text.
pub struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        Coerced::<rquickjs::String>::from_js(ctx, value)?.0.to_string_lossy().map(Self)
    }
}

/// An `ArrayBuffer`, or text in UTF-8.
pub struct Bytes(pub Vec<u8>);

impl<'js> FromJs<'js> for Bytes {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if value.is_string() {
            return Text::from_js(ctx, value).map(|text| Self(text.0.into()));
        }
        let buffer = ArrayBuffer::from_value(value);
        let buffer = buffer.ok_or_else(|| throw(ctx, "expected a string or an ArrayBuffer"))?;
        Ok(Self(bytes_of(&buffer)))
    }
}

/// The properties of an object, as text. Anything else has none.
pub fn pairs(value: &Value) -> Result<Tags> {
    let properties = value.as_object().into_iter().flat_map(|object| object.props());
    properties.map(|pair| pair.map(|(name, Text(value))| (name, value))).collect()
}
