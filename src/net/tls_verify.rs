//! Which server certificates are accepted.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::tls_leaf::{AsSigned, Leaf};

#[derive(Debug)]
pub struct Verifier {
    /// `None` accepts anything.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Verifier {
    pub fn trusting_anyone(provider: &CryptoProvider) -> Self {
        Self { trust: None, algorithms: provider.signature_verification_algorithms }
    }

    pub fn trusting(certificates: Vec<CertificateDer<'static>>, provider: &CryptoProvider) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { trust: Some(Trust { roots, certificates }), ..Self::trusting_anyone(provider) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(Trust { roots, certificates }) = &self.trust {
            let leaf = restate(certificate)?;
            let parsed = ParsedCertificate::try_from(&leaf.certificate)?;
            let checks = Vec::from_iter(self.algorithms.all.iter().map(|it| AsSigned(&leaf, *it)));
            let checks =
                Vec::from_iter(checks.iter().map(|it| it as &dyn SignatureVerificationAlgorithm));
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                &checks,
            ) {
                // As in curl, a certificate that is itself trusted needs no issuer. webpki has
                // checked its dates by now.
                Err(Error::InvalidCertificate(CertificateError::UnknownIssuer))
                    if certificates.contains(certificate) => {}
                outcome => outcome?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls12_signature(
                message,
                &restate(certificate)?.certificate,
                signature,
                &self.algorithms,
            ),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls13_signature(
                message,
                &restate(certificate)?.certificate,
                signature,
                &self.algorithms,
            ),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        // These are Ed448 and the RSA-PSS keys, which serve only where no signature is checked.
        let unchecked =
            (0x0808..=0x080b).map(SignatureScheme::from).filter(|_| self.trust.is_none());
        self.algorithms.supported_schemes().into_iter().chain(unchecked).collect()
    }
}

fn restate(certificate: &CertificateDer<'_>) -> Result<Leaf, CertificateError> {
    Leaf::restate(certificate).ok_or(CertificateError::BadEncoding)
}
