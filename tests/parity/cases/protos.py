"""`decode_proto` and `encode_proto`, on a schema of our own."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

SCHEMA = text_format.Parse(
    """file { name: "shop.proto" package: "shop"
    enum_type { name: "Size" value { name: "SMALL" number: 3 } value { name: "LARGE" number: 8 } }
    message_type { name: "Item" field { name: "title" number: 1 type: TYPE_STRING } field { name: "count" number: 2 type: TYPE_INT32 } }
    message_type { name: "Order" extension_range { start: 100 end: 200 }
        field { name: "number" number: 1 type: TYPE_SINT64 default_value: "-7" }
        field { name: "buyer" number: 2 type: TYPE_STRING default_value: "nobody" }
        field { name: "items" number: 3 type: TYPE_MESSAGE type_name: ".shop.Item" label: LABEL_REPEATED }
        field { name: "prices" number: 4 type: TYPE_FLOAT label: LABEL_REPEATED options { packed: true } }
        field { name: "size" number: 5 type: TYPE_ENUM type_name: ".shop.Size" }
        field { name: "paid" number: 6 type: TYPE_BOOL }
        field { name: "codes" number: 7 type: TYPE_UINT32 label: LABEL_REPEATED }
        field { name: "key" number: 8 type: TYPE_FIXED64 }
        field { name: "gift" number: 9 type: TYPE_MESSAGE type_name: ".shop.Item" }
        field { name: "sizes" number: 10 type: TYPE_ENUM type_name: ".shop.Size" label: LABEL_REPEATED } }
    extension { name: "weight" number: 100 type: TYPE_DOUBLE extendee: ".shop.Order" } }""",
    descriptor_pb2.FileDescriptorSet(),
)
SOURCE = b"bytes://" + SCHEMA.SerializeToString()
Order = message_factory.GetMessages(SCHEMA.file, descriptor_pool.DescriptorPool())["shop.Order"]
TEXTS = [
    'number: -2 buyer: "Ann" items { title: "pen" } items { count: 2 } prices: [1.5, 2, 3] size: LARGE paid: true sizes: [LARGE, SMALL]',
    'codes: [4000000000, 1] key: 18446744073709551615 gift { title: "bag" } [shop.weight]: 0.1',
    "",
    'items { title: "ink" count: 5 } paid: false',
]
RECORDS = [text_format.Parse(text, Order()).SerializeToString() for text in TEXTS]
FIELDS = {
    "shop.weight": "float64", "buyer": "string", "number": "int64", "items": "string", "prices": "float32", "size": "int32",
    "paid": "bool", "codes": "uint32", "key": "uint64", "gift": "string", "sizes": "int32",
}  # fmt: skip


def decode(tf, records, fields=FIELDS, source=SOURCE, **options):
    return tf.io.decode_proto(records, "shop.Order", list(fields), [tf.as_dtype(name) for name in fields.values()], source, **options)


def case_every_kind_of_field(tf, tmp):
    return decode(tf, RECORDS)


def case_any_shape(tf, tmp):
    shaped = RECORDS[0], tf.reshape(RECORDS, [2, 2])
    return [decode(tf, records, {"prices": "float32", "buyer": "string"}) for records in shaped]


def case_wider_dtypes(tf, tmp):
    return [decode(tf, RECORDS, fields) for fields in ({"prices": "float64"}, {"codes": "uint64"})]


def case_a_field_given_twice(tf, tmp):
    twice = RECORDS[0] + RECORDS[1] + Order(number=9, prices=[4], gift={"count": 1}).SerializeToString()
    return [decode(tf, [twice], {"number": "int64", "prices": "float32", "gift": "string"}, sanitize=whole) for whole in (False, True)]


def case_text_and_a_schema_in_a_file(tf, tmp):
    (tmp / "shop.binpb").write_bytes(SCHEMA.SerializeToString())
    return decode(tf, [TEXTS[0], *TEXTS[2:]], {"items": "string", "size": "int32"}, str(tmp / "shop.binpb"), message_format="text")


def case_the_keys_of_an_example(tf, tmp):
    record = tf.train.Example(features={"feature": {"age": tf.train.Feature(int64_list={"value": [3]})}}).SerializeToString()
    for message_type, field in (("Example", "features"), ("Features", "feature"), ("Features.FeatureEntry", "key")):
        record = tf.io.decode_proto(record, f"tensorflow.{message_type}", [field], [tf.string]).values[0]
    return record


def case_lists_of_messages_in_a_pipeline(tf, tmp):
    def parse(records):
        sizes, (items,) = decode(tf, records, {"items": "string"})
        titles = tf.io.decode_proto(items, "shop.Item", ["title"], [tf.string], SOURCE).values[0]
        return titles, tf.sequence_mask(sizes[:, 0], tf.shape(items)[1])

    orders = tf.data.Dataset.from_tensor_slices(RECORDS)
    batches, singles = orders.batch(2, True).map(parse), orders.map(lambda record: decode(tf, record, {"prices": "float32"}).values[0])
    return batches, singles, [str(spec.shape) for spec in (*batches.element_spec, singles.element_spec)]


def case_encoded_again(tf, tmp):
    fields = {name: dtype for name, dtype in FIELDS.items() if name != "shop.weight"}
    sizes, values = decode(tf, tf.reshape(RECORDS, [2, 2]), fields)
    return tf.io.encode_proto(sizes, values, list(fields), "shop.Order", SOURCE)


def case_more_sizes_than_values_raises(tf, tmp):
    return tf.io.encode_proto([[3]], [tf.constant([[1.0, 2.0]])], ["prices"], "shop.Order", SOURCE)


def case_a_record_cut_short_raises(tf, tmp):
    return decode(tf, [RECORDS[0][:5]])


def case_an_unknown_field_raises(tf, tmp):
    return decode(tf, RECORDS, {"seller": "string"})


def case_the_wrong_dtype_raises(tf, tmp):
    return decode(tf, RECORDS, {"number": "int32"})


def case_an_unknown_type_raises(tf, tmp):
    return tf.io.decode_proto(RECORDS, "shop.Refund", [], [], SOURCE)
