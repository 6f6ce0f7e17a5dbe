# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t resight:cpu .
#   docker build -f deploy/Dockerfile --target gpu -t resight:gpu .

# The default detector, as a bundle. Only this stage has PyTorch.
FROM python:3.14 AS models
COPY . /src
RUN RESIGHT_KERNELS_CUDA=0 pip install --no-cache-dir /src \
 && python -m trainer export facebook/detr-resnet-50 --out /models/detector --no-validate \
 && chmod -R a+rX /models

FROM python:3.14 AS environment
RUN pip install --no-cache-dir uv && uv venv /opt/resight
COPY . /src
RUN RESIGHT_KERNELS_CUDA=0 uv pip install --python /opt/resight --compile-bytecode \
    --excludes /src/deploy/trainer-only.txt /src

FROM python:3.14-slim AS cpu
COPY --from=environment /opt/resight /opt/resight
COPY --from=models /models /models
RUN install -d -o 10001 -g 10001 /data /cache
ENV PATH=/opt/resight/bin:$PATH RESIGHT_DETECTOR=/models/detector RESIGHT_CACHE=/cache RESIGHT_DATA=/data
USER 10001:10001
ENTRYPOINT ["resight"]

# pycuda compiles against the toolkit's headers. The driver comes from the host.
FROM nvidia/cuda:13.0.2-devel-ubuntu24.04 AS toolkit
FROM environment AS gpu-environment
COPY --from=toolkit /usr/local/cuda/ /usr/local/cuda/
RUN PATH=/usr/local/cuda/bin:$PATH RESIGHT_KERNELS_CUDA=0 uv pip install --python /opt/resight \
    --compile-bytecode --excludes /src/deploy/trainer-only.txt "/src[gpu]"

FROM cpu AS gpu
COPY --from=gpu-environment /opt/resight /opt/resight
COPY --from=toolkit /usr/local/cuda/lib64/libcurand.so.10 /opt/cuda/
ENV RESIGHT_DEVICE=cuda LD_LIBRARY_PATH=/opt/cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
