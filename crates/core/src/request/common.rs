//! The parts that a file's tools have in common, kept once. With thousands of tools in use, a dispatch then finds them
//! in the processor's cache, and a tenant's secrets cost their memory once.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use foldhash::HashMap;

use super::compiler::Compiler;
use super::headers::Header;
use super::{Origin, Place};
use crate::secret::Maskers;
use crate::signature::{Key, Scheme, Signer};

/// Headers, and whether each is sensitive, which comparing them ignores.
type HeadersKey = (Vec<Header>, Vec<bool>);

#[derive(Default)]
pub(crate) struct Common {
    pub(super) maskers: Maskers,
    origins: HashMap<Origin, Arc<Origin>>,
    headers: HashMap<HeadersKey, Arc<[Header]>>,
    signers: HashMap<(Discriminant<Scheme>, Vec<String>), Arc<Signer>>,
}

impl Common {
    pub(super) fn origin(&mut self, origin: Origin) -> Arc<Origin> {
        self.origins.entry(origin).or_insert_with_key(|origin| Arc::new(origin.clone())).clone()
    }

    pub(super) fn headers(&mut self, headers: Vec<Header>) -> Arc<[Header]> {
        let sensitive = headers.iter().map(|(_, value)| value.is_sensitive()).collect();
        self.headers.entry((headers, sensitive)).or_insert_with_key(|(headers, _)| headers[..].into()).clone()
    }

    /// `None` if there are no secrets, and after a mistake.
    pub(super) fn signer(
        &mut self,
        scheme: Scheme,
        secrets: Vec<String>,
        compiler: &mut Compiler,
    ) -> Option<Arc<Signer>> {
        let identity = (discriminant(&scheme), secrets);
        if let Some(signer) = self.signers.get(&identity) {
            return Some(signer.clone());
        }
        let key = |(index, secret): (usize, &String)| {
            Key::new(scheme, secret)
                .map_err(|bad| compiler.mistake(Place::SigningSecret(index), bad.problem, bad.fix))
                .ok()
        };
        let keys: Vec<_> = identity.1.iter().enumerate().map(key).collect();
        let signer = Arc::new(Signer::new(scheme, keys.into_iter().collect::<Option<_>>()?)?);
        self.signers.insert(identity, signer.clone());
        Some(signer)
    }
}
