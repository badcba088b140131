//! The key exchanges that throng offers.

use aws_lc_rs::agreement::{ECDH_P521, PrivateKey, PublicKey, UnparsedPublicKey, agree};
use rustls::crypto::aws_lc_rs::kx_group::{SECP256R1, SECP384R1, X25519, X25519MLKEM768};
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved};

/// The first two get a key share, as in browsers. rustls's own order gives one to P-384, which
/// costs an OpenSSL 3.0 server several times as much as X25519.
pub static GROUPS: &[&dyn SupportedKxGroup] =
    &[X25519MLKEM768, X25519, SECP256R1, SECP384R1, &P521];

/// rustls lacks this group, and TLS 1.2 allows a P-521 certificate only if the client lists it.
#[derive(Debug)]
struct P521;

struct P521Exchange(PrivateKey, PublicKey);

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private =
            PrivateKey::generate(&ECDH_P521).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = private.compute_public_key().map_err(|_| Error::FailedToGetRandomBytes)?;
        Ok(Box::new(P521Exchange(private, public)))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let (peer, invalid) =
            (UnparsedPublicKey::new(&ECDH_P521, peer), PeerMisbehaved::InvalidKeyShare);
        agree(&self.0, peer, invalid.into(), |secret| Ok(secret.into()))
    }

    fn pub_key(&self) -> &[u8] {
        self.1.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
