//! Gives ICU4X its data from the pack, where the packer's `locales/tables.rs` has put it.

use icu_provider::buf::{BufferFormat, BufferMarker};
use icu_provider::prelude::*;

pub struct Packed;

impl DynamicDataProvider<BufferMarker> for Packed {
    fn load_data(&self, marker: DataMarkerInfo, request: DataRequest) -> Result<DataResponse<BufferMarker>, DataError> {
        let table = u32::from_le_bytes(marker.id.hashed().to_bytes());
        let locale = request.id.locale;
        let bytes = [&locale.to_string(), locale.language.as_str(), "und"]
            .iter()
            .find_map(|locale| crate::pack::get(&format!("icu/{table:x}/{locale}")))
            .ok_or(DataErrorKind::IdentifierNotFound.into_error())?;
        let mut metadata = DataResponseMetadata::default();
        metadata.buffer_format = Some(BufferFormat::Postcard1);
        Ok(DataResponse { metadata, payload: DataPayload::from_owned_buffer(bytes.into_boxed_slice()) })
    }
}
