name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
    env:
      VERSION: ${{ github.ref_name }}
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # What is published is built by Go alone, from no cache.
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - run: make release bin/crane
      - name: Push the image and the chart
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        # Helm reads the same file of credentials.
        run: |
          bin/crane auth login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          make publish
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd "dist/$VERSION"
          flags=(--verify-tag --title "$VERSION")
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$VERSION" "${flags[@]}" --notes-file - skein-* SHA256SUMS <<NOTES
          [The changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$VERSION/CHANGELOG.md) has the changes, and the steps of the upgrade.

          - Image: \`$(cat skein-*.image.txt)\`
          - Chart: \`oci://$REGISTRY/charts/skein\`, version ${VERSION#v}
          - Built with $(go env GOVERSION)
          NOTES
