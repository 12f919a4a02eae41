"""Asks TF Serving for a mask or a cut-out over gRPC. It needs `tensorflow-serving-api`."""

import argparse
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("output", type=Path, help="a PNG file")
parser.add_argument("--address", default="localhost:8500")
parser.add_argument("--cutout", action="store_true")
options = parser.parse_args()

request = predict_pb2.PredictRequest()
request.model_spec.name = "srnet"
request.model_spec.signature_name = "cutout" if options.cutout else "serving_default"
request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([options.photo.read_bytes()]))

# A large cut-out is past gRPC's default of 4 MB a message.
with grpc.insecure_channel(options.address, [("grpc.max_receive_message_length", -1)]) as channel:
    response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, 60)
(output,) = response.outputs.values()
options.output.write_bytes(output.string_val[0])
