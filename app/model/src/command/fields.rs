//! Reads a command whose kind is known from its fields alone, as a form sends them.

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, VariantAccess, Visitor,
    value::{EnumAccessDeserializer, U32Deserializer},
};

/// One variant of an enum, by its position, and the fields to fill it with.
pub(super) struct Variant<D> {
    pub index: u32,
    pub fields: D,
}

impl<'de, D: Deserializer<'de>> Variant<D> {
    pub fn read<T: Deserialize<'de>>(self) -> Result<T, D::Error> {
        T::deserialize(EnumAccessDeserializer::new(self))
    }
}

impl<'de, D: Deserializer<'de>> EnumAccess<'de> for Variant<D> {
    type Error = D::Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), D::Error> {
        Ok((seed.deserialize(U32Deserializer::<D::Error>::new(self.index))?, self))
    }
}

impl<'de, D: Deserializer<'de>> VariantAccess<'de> for Variant<D> {
    type Error = D::Error;

    fn unit_variant(self) -> Result<(), D::Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, D::Error> {
        seed.deserialize(self.fields)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, D::Error> {
        self.fields.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.fields.deserialize_struct("fields", names, visitor)
    }
}
