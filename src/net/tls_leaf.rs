//! Restates a server's certificate in the form that webpki demands.
//!
//! curl accepts what OpenSSL's commands make by default, and webpki does not: version 1, a host
//! that is named only in the common name, and a server that is marked as an authority. webpki
//! checks the restated certificate in full, while the issuer's signature is checked against the
//! bytes that the issuer signed.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use yasna::models::TaggedDerValue as Der;
use yasna::tags::{TAG_OID, TAG_SEQUENCE};
use yasna::{PCBit, Tag};

const COMMON_NAME: &[u8] = &[85, 4, 3];
const ALTERNATIVE_NAME: &[u8] = &[85, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[85, 29, 19];

#[derive(Debug)]
pub struct Leaf {
    pub certificate: CertificateDer<'static>,
    /// The part that a signature covers, as the server sent it and as it was restated.
    signed: Vec<u8>,
    restated: Vec<u8>,
}

impl Leaf {
    /// Returns `None` if it is no certificate. RFC 5280, section 4.1, gives the fields.
    pub fn restate(certificate: &[u8]) -> Option<Self> {
        let mut parts = items(certificate)?;
        let signed = encode(parts.first()?);
        let mut fields = items(&signed)?;
        if fields.first()?.tag() != Tag::context(0) {
            fields.insert(0, nest(Tag::context(0), yasna::construct_der(|der| der.write_u8(2))));
        }
        let extensions = fields.pop_if(|field| field.tag() == Tag::context(3));
        let mut extensions = extensions.map_or(Some(Vec::new()), |list| items(list.value()))?;
        extensions.retain(|extension| value_of(&encode(extension), BASIC_CONSTRAINTS).is_none());
        if !extensions.iter().any(|it| value_of(&encode(it), ALTERNATIVE_NAME).is_some()) {
            let subject = items(&encode(fields.get(5)?))?;
            let name = subject.iter().rev().find_map(|part| value_of(part.value(), COMMON_NAME));
            extensions.extend(name.map(|name| alternative_name(name.value())));
        }
        fields.push(nest(Tag::context(3), encode(&sequence(&extensions))));
        parts[0] = sequence(&fields);
        Some(Self {
            certificate: encode(&sequence(&parts)).into(),
            signed,
            restated: encode(&parts[0]),
        })
    }
}

/// A signature algorithm that checks a [`Leaf`] as it was signed.
#[derive(Debug)]
pub struct AsSigned<'a>(pub &'a Leaf, pub &'a dyn SignatureVerificationAlgorithm);

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let message = if message == self.0.restated { &self.0.signed } else { message };
        self.1.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.1.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1.signature_alg_id()
    }
}

/// Builds the extension that names one host or address.
fn alternative_name(name: &[u8]) -> Der {
    let (tag, bytes) = match String::from_utf8_lossy(name).parse() {
        Ok(std::net::IpAddr::V4(address)) => (7, address.octets().to_vec()),
        Ok(std::net::IpAddr::V6(address)) => (7, address.octets().to_vec()),
        Err(_) => (2, name.to_vec()),
    };
    let names = sequence(&[Der::from_tag_and_bytes(Tag::context(tag), bytes)]);
    let id = Der::from_tag_and_bytes(TAG_OID, ALTERNATIVE_NAME.to_vec());
    sequence(&[id, Der::from_octetstring(encode(&names))])
}

/// Returns the value of an extension or of a part of a name, if it has this identifier.
fn value_of(pair: &[u8], id: &[u8]) -> Option<Der> {
    items(pair).filter(|pair| pair.first().is_some_and(|first| first.value() == id))?.pop()
}

fn items(sequence: &[u8]) -> Option<Vec<Der>> {
    yasna::parse_der(sequence, |der| der.collect_sequence_of(|item| item.read_tagged_der())).ok()
}

fn sequence(items: &[Der]) -> Der {
    nest(TAG_SEQUENCE, items.iter().flat_map(encode).collect())
}

fn nest(tag: Tag, content: Vec<u8>) -> Der {
    Der::from_tag_pc_and_bytes(tag, PCBit::Constructed, content)
}

fn encode(value: &Der) -> Vec<u8> {
    yasna::construct_der(|der| der.write_tagged_der(value))
}
