//! The order in which a document's keys were written, which `serde_json::Value` forgets.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::Value;

/// Of the keys that a map gains, these come first, as people write them.
const LEADING: [&str; 6] = ["name", "ip", "image", "imagePullPolicy", "command", "args"];

#[derive(Default)]
pub struct Order {
    /// Each key's position, and the order inside its value.
    fields: BTreeMap<String, (usize, Order)>,
    items: Vec<Order>,
    text: Option<String>,
}

pub struct Ordered<'a> {
    value: &'a Value,
    order: Option<&'a Order>,
}

impl Order {
    pub fn applied_to<'a>(&'a self, value: &'a Value) -> Ordered<'a> {
        Ordered { value, order: Some(self) }
    }

    /// An item that has a name may have moved.
    fn of_item(&self, index: usize, item: &Value) -> Option<&Order> {
        let is_same = |order: &&Order| {
            order.fields.get("name").and_then(|(_, name)| name.text.as_deref()) == item["name"].as_str()
        };
        self.items.get(index).filter(is_same).or_else(|| self.items.iter().find(is_same))
    }
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Object(fields) => {
                let known = |key: &str| self.order?.fields.get(key);
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(key, _)| match known(key) {
                    Some((position, _)) => (0, *position),
                    None => (1, LEADING.iter().position(|leading| leading == key).unwrap_or(LEADING.len())),
                });
                let ordered = |(key, value)| (key, Ordered { value, order: known(key).map(|(_, order)| order) });
                serializer.collect_map(fields.into_iter().map(|(key, value)| ordered((key.as_str(), value))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().enumerate().map(|(index, value)| Ordered {
                value,
                order: self.order.and_then(|order| order.of_item(index, value)),
            })),
            scalar => scalar.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Order {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Order::default())
    }
}

impl<'de> Visitor<'de> for Order {
    type Value = Order;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Order, A::Error> {
        while let Some((key, order)) = map.next_entry()? {
            self.fields.insert(key, (self.fields.len(), order));
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Order, A::Error> {
        while let Some(item) = items.next_element()? {
            self.items.push(item);
        }
        Ok(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Order, E> {
        Ok(Order { text: Some(text.to_owned()), ..self })
    }

    fn visit_bool<E>(self, _: bool) -> Result<Order, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Order, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Order, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Order, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Order, E> {
        Ok(self)
    }
}
