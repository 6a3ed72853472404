//! Reads a fuzzer's bytes as edits to a sound document. Random bytes seldom get past the syntax,
//! and these reach the code behind it.

use serde_json::Value;

pub struct Editable {
    original: Value,
    /// A JSON pointer to each value inside it.
    places: Vec<String>,
}

impl Editable {
    pub fn new(original: Value) -> Self {
        let mut places = Vec::new();
        list_places(&original, "", &mut places);
        Self { original, places }
    }

    /// Each line is an edit: two bytes for the place, one for the kind, and then its argument.
    pub fn edited(&self, edits: &[u8]) -> Value {
        let mut value = self.original.clone();
        for edit in edits.split(|byte| *byte == b'\n') {
            self.apply(&mut value, edit);
        }
        value
    }

    fn apply(&self, root: &mut Value, edit: &[u8]) -> Option<()> {
        let (place, rest) = self.place(edit)?;
        let (kind, argument) = rest.split_first()?;
        let new = match kind % 5 {
            0 => return remove(root, place),
            1 => serde_json::from_slice(argument).ok()?,
            2 => String::from_utf8_lossy(argument).into(),
            3 => root.pointer(self.place(argument)?.0)?.clone(),
            _ => {
                let (at, addition) = argument.split_first_chunk()?;
                let mut old = root.pointer(place)?.as_str()?.to_owned();
                let at =
                    old.floor_char_boundary(usize::from(u16::from_le_bytes(*at)) % (old.len() + 1));
                old.insert_str(at, &String::from_utf8_lossy(addition));
                old.into()
            }
        };
        *root.pointer_mut(place)? = new;
        Some(())
    }

    fn place<'a>(&self, bytes: &'a [u8]) -> Option<(&str, &'a [u8])> {
        let (number, rest) = bytes.split_first_chunk()?;
        let index = usize::from(u16::from_le_bytes(*number)).checked_rem(self.places.len())?;
        Some((self.places.get(index)?, rest))
    }
}

fn list_places(value: &Value, place: &str, places: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, v)| (key.replace('~', "~0").replace('/', "~1"), v)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, v)| (at.to_string(), v)).collect()
        }
        _ => return,
    };
    for (key, child) in children {
        let place = format!("{place}/{key}");
        list_places(child, &place, places);
        places.push(place);
    }
}

fn remove(root: &mut Value, place: &str) -> Option<()> {
    let (parent, key) = place.rsplit_once('/')?;
    match root.pointer_mut(parent)? {
        Value::Object(fields) => _ = fields.remove(&key.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => _ = items.remove(key.parse().ok().filter(|at| *at < items.len())?),
        _ => {}
    }
    Some(())
}
