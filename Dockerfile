FROM python:3.11.16-slim-trixie AS base

FROM base AS build
WORKDIR /source
COPY scripts/tools.lock ./
RUN pip install --require-hashes -r tools.lock && python -m venv --without-pip /opt/scanledger
# As a constraint, the lock gives versions and hashes, and its development tools stay out.
COPY pyproject.toml requirements.lock ./
RUN uv pip install --python /opt/scanledger --compile-bytecode --require-hashes \
    -r pyproject.toml -c requirements.lock
COPY . .
RUN uv build --wheel --no-build-isolation --out-dir dist \
    && uv pip install --python /opt/scanledger --compile-bytecode --no-index dist/*.whl

FROM base
# A new volume takes its owner and mode from these folders.
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home scanledger \
    && install -d -o scanledger -g scanledger -m 700 /var/lib/scanledger /var/cache/scanledger
COPY --from=build /opt/scanledger /opt/scanledger
ENV PATH=/opt/scanledger/bin:$PATH
ENV SCANLEDGER_HOME=/var/lib/scanledger
# The OCR models are derived for the CPU that runs them, so they go here and not into the image.
ENV SCANLEDGER_CACHE=/var/cache/scanledger
USER 10001:10001
EXPOSE 8470
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m CMD ["scanledger", "probe"]
ENTRYPOINT ["scanledger"]
CMD ["api"]
