//! All that is stored of one tenant, and the entries that it is stored as. Each tool and each secret is an entry of its
//! own, so that changing one writes one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::Value;
use sidecall_core::{json, secret, tool};

use super::profile::Profile;
use super::{DirectoryError, MasterKey, Result};
use crate::store::{Entry, StoreError, TenantKey};

const PROFILE: &str = "profile";
const SETTINGS: &str = "settings";
const TOOL: &str = "tool/";
const SECRET: &str = "secret/";

/// Twice the largest file, which leaves room for secrets and for YAML that is longer as JSON.
const MAX_BYTES: usize = 2 * tool::MAX_FILE_BYTES;

pub(super) type Secrets = BTreeMap<Arc<str>, Arc<str>>;

/// A tool, or the rest of the tool file, as it was written. It is held as text, which is far smaller than its value.
pub(super) struct Definition {
    pub(super) text: String,
    /// Tools are in the order of this.
    pub(super) position: i64,
    /// How often it has `${NAME}` for each name.
    pub(super) uses: BTreeMap<String, usize>,
}

impl Definition {
    pub(super) fn of(value: &Value, position: i64) -> Result<Arc<Self>> {
        Self::read(value.to_string(), position).map_err(DirectoryError::Invalid)
    }

    fn read(text: String, position: i64) -> Result<Arc<Self>, String> {
        let value = json::parse(&text).map_err(|error| error.problem.to_string())?;
        let mut uses: BTreeMap<_, _> = tool::secret_names(&value).into_iter().map(|name| (name, 0)).collect();
        for name in secret::names(&text) {
            uses.entry(name).and_modify(|count| *count += 1);
        }
        Ok(Arc::new(Self { text, position, uses }))
    }

    pub(super) fn value(&self) -> Value {
        json::parse(&self.text).expect("it was parsed when it was made")
    }

    pub(super) fn says_the_same(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.text == other.text
    }
}

#[derive(Clone)]
pub(super) struct Contents {
    pub(super) profile: Arc<Profile>,
    /// The tool file without its `tools`.
    pub(super) settings: Arc<Definition>,
    pub(super) tools: IndexMap<Arc<str>, Arc<Definition>, RandomState>,
    pub(super) secrets: Secrets,
}

impl Contents {
    pub(super) fn new(profile: Profile) -> Self {
        let settings = Arc::new(Definition { text: "{}".to_owned(), position: 0, uses: BTreeMap::new() });
        Self { profile: Arc::new(profile), settings, tools: IndexMap::default(), secrets: Secrets::new() }
    }

    pub(super) fn profile_mut(&mut self) -> &mut Profile {
        Arc::make_mut(&mut self.profile)
    }

    pub(super) fn file(&self) -> Value {
        self.file_with(self.tools.values().map(|tool| tool.value()).collect())
    }

    pub(super) fn file_with(&self, tools: Vec<Value>) -> Value {
        let mut file = self.settings.value();
        file["tools"] = tools.into();
        file
    }

    /// Takes a file that compiles, so that each of its tools has a name of its own.
    pub(super) fn set_file(&mut self, file: Value) -> Result<()> {
        let mut settings = tool::normalize(file);
        let tools = settings.as_object_mut().and_then(|file| file.shift_remove("tools")).unwrap_or_default();
        self.settings = Definition::of(&settings, 0)?;
        self.tools.clear();
        for (position, tool) in (0..).zip(tools.as_array().into_iter().flatten()) {
            self.tools.insert(tool::name_of(tool).unwrap_or_default().into(), Definition::of(tool, position)?);
        }
        Ok(())
    }

    pub(super) fn secret(&self, name: &str) -> Option<String> {
        self.secrets.get(name).map(|value| value.to_string())
    }

    /// Tools that arrive one by one must not add up to more than a file could hold.
    pub(super) fn check_size(&self) -> Result<()> {
        if self.tools.len() > tool::MAX_TOOLS {
            let advice = format!("a tenant has at most {} tools; delete some, or use another tenant", tool::MAX_TOOLS);
            return Err(DirectoryError::OverLimit(advice));
        }
        let length = |name: &str| self.secrets.get(name).map_or(0, |value| value.len());
        let expanded = |part: &Arc<Definition>| {
            part.text.len() + part.uses.iter().map(|(name, count)| count * length(name)).sum::<usize>()
        };
        let file: usize = self.tools.values().chain([&self.settings]).map(expanded).sum();
        if file + self.secrets.values().map(|value| value.len()).sum::<usize>() > MAX_BYTES {
            let advice = format!("a tenant's tools and secrets take at most {} MiB; delete some", MAX_BYTES >> 20);
            return Err(DirectoryError::OverLimit(advice));
        }
        Ok(())
    }

    /// The entries that turn `before` into this.
    pub(super) fn changes_from<'a>(&'a self, before: Option<&Self>) -> Vec<Change<'a>> {
        let write = |name: String, position, text: Cow<'a, str>| Change { name, position, text: Some(text) };
        let mut changes = Vec::new();
        if before.is_none_or(|before| before.profile != self.profile) {
            let text = serde_json::to_string(&self.profile).expect("a profile is plain data");
            changes.push(write(PROFILE.to_owned(), 0, text.into()));
        }
        if before.is_none_or(|before| !before.settings.says_the_same(&self.settings)) {
            changes.push(write(SETTINGS.to_owned(), 0, (&self.settings.text).into()));
        }
        for (name, tool) in &self.tools {
            let old = before.and_then(|before| before.tools.get(name));
            if old.is_none_or(|old| old.position != tool.position || !old.says_the_same(tool)) {
                changes.push(write(format!("{TOOL}{name}"), tool.position, (&tool.text).into()));
            }
        }
        for (name, value) in &self.secrets {
            if before.and_then(|before| before.secrets.get(name)) != Some(value) {
                changes.push(write(format!("{SECRET}{name}"), 0, Cow::Borrowed(value)));
            }
        }
        if let Some(before) = before {
            let remove = |kind, name| Change { name: format!("{kind}{name}"), position: 0, text: None };
            let tools = before.tools.keys().filter(|name| !self.tools.contains_key(*name));
            let secrets = before.secrets.keys().filter(|name| !self.secrets.contains_key(*name));
            changes.extend(tools.map(|name| remove(TOOL, name)).chain(secrets.map(|name| remove(SECRET, name))));
        }
        changes
    }

    /// An entry that comes without its ciphertext is taken from `known`.
    pub(super) fn read(key: &MasterKey, tenant: TenantKey, entries: Vec<Entry>, known: Option<&Self>) -> Result<Self> {
        let (mut profile, mut settings) = (None, None);
        let (mut tools, mut secrets) = (IndexMap::default(), Secrets::new());
        for Entry { name: entry, position, sealed } in entries {
            let text = sealed.map(|sealed| key.open(tenant, &entry, &sealed)).transpose()?;
            let unreadable = || StoreError::Damaged(format!("the entry {entry:?} cannot be read"));
            let definition = |text: Option<String>, known: Option<&Arc<Definition>>| {
                text.map_or(known.cloned(), |text| Definition::read(text, position).ok()).ok_or_else(unreadable)
            };
            if let Some(name) = entry.strip_prefix(TOOL) {
                tools.insert(name.into(), definition(text, known.and_then(|known| known.tools.get(name)))?);
            } else if let Some(name) = entry.strip_prefix(SECRET) {
                let value = text.map(Arc::from).or_else(|| known?.secrets.get(name).cloned());
                secrets.insert(name.into(), value.ok_or_else(unreadable)?);
            } else if entry == SETTINGS {
                settings = Some(definition(text, known.map(|known| &known.settings))?);
            } else if entry == PROFILE {
                profile =
                    text.map_or(known.map(|known| known.profile.clone()), |text| serde_json::from_str(&text).ok());
            }
        }
        let (profile, settings) =
            profile.zip(settings).ok_or_else(|| StoreError::Damaged("its profile or settings are missing".into()))?;
        Ok(Self { profile, settings, tools, secrets })
    }
}

/// An entry to write or, with no text, to remove.
pub(super) struct Change<'a> {
    name: String,
    position: i64,
    text: Option<Cow<'a, str>>,
}

impl Change<'_> {
    pub(super) fn sealed(&self, key: &MasterKey, tenant: TenantKey) -> Entry {
        let sealed = self.text.as_ref().map(|text| key.seal(tenant, &self.name, text));
        Entry { name: self.name.clone(), position: self.position, sealed }
    }
}
