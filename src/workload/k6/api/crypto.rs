//! The functions behind `k6/crypto` and the global `crypto`.

use std::rc::Rc;

use aws_lc_rs::digest;
use rquickjs::function::Func;
use rquickjs::{ArrayBuffer, Ctx, Object, Result};

use super::convert::{Bytes, throw};
use crate::workload::k6::vu::Vu;

type Hash = Box<dyn Fn(&[u8]) -> Vec<u8>>;

const MOST_RANDOM_BYTES: usize = 256 << 20;

pub fn install_random<'js>(host: &Object<'js>) -> Result<()> {
    let random_bytes = |ctx: Ctx<'js>, count: usize| {
        if count > MOST_RANDOM_BYTES {
            return Err(throw(&ctx, "ask for at most 256 MiB of random bytes"));
        }
        let mut bytes = vec![0; count];
        aws_lc_rs::rand::fill(&mut bytes).map_err(|_| throw(&ctx, "there are no random bytes"))?;
        ArrayBuffer::new_copy(ctx, bytes)
    };
    host.set("randomBytes", Func::from(random_bytes))
}

pub fn install<'js>(host: &Object<'js>, _: &Rc<Vu>) -> Result<()> {
    let digest = |ctx: Ctx<'js>, name: String, key: Option<Bytes>, parts: Vec<Bytes>| {
        let (block, hash) = algorithm(&name).ok_or_else(|| {
            throw(&ctx, format!("throng has no hash {name}; it has md5, sha1, sha256, sha384, sha512 and sha512_256"))
        })?;
        let message = Vec::from_iter(parts.into_iter().flat_map(|part| part.0));
        let Some(Bytes(key)) = key else { return ArrayBuffer::new_copy(ctx, hash(&message)) };
        // This is HMAC (RFC 2104). aws-lc has none for MD5 or SHA-512/256.
        let mut key = if key.len() > block { hash(&key) } else { key };
        key.resize(block, 0);
        let round = |pad: u8, text: Vec<u8>| {
            hash(&Vec::from_iter(key.iter().map(|it| it ^ pad).chain(text)))
        };
        ArrayBuffer::new_copy(ctx, round(0x5c, round(0x36, message)))
    };
    host.set("digest", Func::from(digest))?;
    install_random(host)
}

/// The length of a hash's blocks, and the hash.
fn algorithm(name: &str) -> Option<(usize, Hash)> {
    let of_aws_lc = match name {
        "md5" => None,
        "sha1" => Some(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        "sha256" => Some(&digest::SHA256),
        "sha384" => Some(&digest::SHA384),
        "sha512" => Some(&digest::SHA512),
        "sha512_256" => Some(&digest::SHA512_256),
        _ => return None,
    };
    let hash = move |bytes: &[u8]| match of_aws_lc {
        Some(algorithm) => digest::digest(algorithm, bytes).as_ref().to_vec(),
        None => md5::compute(bytes).to_vec(),
    };
    Some((of_aws_lc.map_or(64, |algorithm| algorithm.block_len()), Box::new(hash)))
}
