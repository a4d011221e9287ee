"""Pulsar's Python client, doing the jobs that pulsar-peer.js describes. Argument: the service URL."""

import base64
import json
import logging
import sys
import traceback
from concurrent.futures import Future

import pulsar
from pulsar.schema import AvroSchema, BytesSchema

COMPRESSION = {None: "NONE", "LZ4": "LZ4", "Zlib": "ZLib", "Zstd": "ZSTD", "Snappy": "SNAPPY"}

client = pulsar.Client(sys.argv[1], logger=logging.getLogger("pulsar"))


def schema_of(job):
    return AvroSchema(None, schema_definition=job["avro"]) if "avro" in job else BytesSchema()


def send(job):
    key_file = job.get("publicKeyFile")
    producer = client.create_producer(
        job["topic"],
        schema=schema_of(job),
        compression_type=getattr(pulsar.CompressionType, COMPRESSION[job.get("compression")]),
        batching_enabled="batchSize" in job,
        batching_max_messages=job.get("batchSize", 1000),
        batching_max_allowed_size_in_bytes=4_000_000,
        batching_max_publish_delay_ms=60_000,
        chunking_enabled=job.get("chunking", False),
        encryption_key=key_file and "orders",
        crypto_key_reader=key_file and pulsar.CryptoKeyReader(key_file, ""),
    )
    receipts = [Future() for _ in job["messages"]]
    for message, receipt in zip(job["messages"], receipts):
        producer.send_async(
            message["data"] if "avro" in job else base64.b64decode(message["data"]),
            lambda result, message_id, receipt=receipt: receipt.set_result((result, message_id.partition())),
            partition_key=message.get("key"),
            properties=message.get("properties"),
            event_timestamp=message.get("eventTime"),
        )
    producer.flush()
    outcomes = [receipt.result(60) for receipt in receipts]
    producer.close()
    assert all(result == pulsar.Result.Ok for result, _ in outcomes), outcomes
    return [partition for _, partition in outcomes]


def read(job):
    key_file = job.get("privateKeyFile")
    consumer = client.subscribe(
        job["topic"],
        "python",
        schema=schema_of(job),
        initial_position=pulsar.InitialPosition.Earliest,
        crypto_key_reader=key_file and pulsar.CryptoKeyReader("", key_file),
    )
    messages = [consumer.receive(60_000) for _ in range(job["count"])]
    described = [
        {
            "data": message.value() if "avro" in job else base64.b64encode(message.data()).decode(),
            "key": message.partition_key(),
            "properties": message.properties(),
            "eventTime": message.event_timestamp(),
        }
        for message in messages
    ]
    consumer.close()
    return described


for line in sys.stdin:
    job = json.loads(line)
    try:
        answer = {"result": {"send": send, "read": read}[job["action"]](job)}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print("answer", json.dumps(answer), flush=True)
