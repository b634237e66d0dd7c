from array_record.python.array_record_module import ArrayRecordWriter


def write_array_record(path, records, group_size=1):
    writer = ArrayRecordWriter(str(path), f"group_size:{group_size}")
    for record in records:
        writer.write(bytes(record))
    writer.close()
    return str(path)
