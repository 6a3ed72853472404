name: ekshift check
description: Stop a Terraform or OpenTofu plan that would break an Amazon EKS cluster
branding:
  icon: shield
  color: orange

inputs:
  plan:
    description: The file that `terraform show -json PLAN` wrote
    required: true
  fail-on:
    description: The least that fails the step, which is blocker, unproven or warning
    default: blocker
  target:
    description: A target file, whose `accept` entries each silence one finding
    default: ""
  from:
    description: A snapshot or a folder with the cluster's facts
    default: ""
  ekshift:
    description: An ekshift binary to use. Without one, it is built from this action's source with cargo.
    default: ""

outputs:
  verdict:
    description: proven, unproven or blocked
    value: ${{ steps.check.outputs.verdict }}
  markdown:
    description: The path of the findings as a pull request comment
    value: ${{ steps.check.outputs.markdown }}
  sarif:
    description: The path of the findings as SARIF
    value: ${{ steps.check.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Identify the source
      id: source
      if: inputs.ekshift == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock crates -type f -print0 | sort -z | xargs -0 git hash-object | git hash-object --stdin)
        echo "digest=$digest" >> "$GITHUB_OUTPUT"

    - name: Restore ekshift
      id: cache
      if: inputs.ekshift == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ekshift/bin
        key: ekshift-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - name: Build ekshift
      if: inputs.ekshift == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --force --path "$GITHUB_ACTION_PATH/crates/ekshift" --root "$RUNNER_TEMP/ekshift"

    # Saved before the check, since a job that fails saves no cache afterwards.
    - name: Save ekshift
      if: inputs.ekshift == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ekshift/bin
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Check the plan
      id: check
      shell: bash
      env:
        EKSHIFT: ${{ inputs.ekshift }}
        PLAN: ${{ inputs.plan }}
        FAIL_ON: ${{ inputs.fail-on }}
        TARGET: ${{ inputs.target }}
        FROM: ${{ inputs.from }}
      run: |
        check() {
          "${EKSHIFT:-$RUNNER_TEMP/ekshift/bin/ekshift}" check "--fail-on=$FAIL_ON" \
            ${TARGET:+"--target=$TARGET"} ${FROM:+"--from=$FROM"} --format "$1" -- "$PLAN"
        }
        status=0
        check text || status=$?
        if [ "$status" -gt 1 ]; then exit "$status"; fi

        out=$(mktemp -d "$RUNNER_TEMP/ekshift-check.XXXXXX")
        check markdown > "$out/comment.md" || [ $? -eq 1 ]
        check sarif > "$out/ekshift.sarif" || [ $? -eq 1 ]
        cat "$out/comment.md" >> "$GITHUB_STEP_SUMMARY"
        {
          echo "verdict=$(sed -n '1s/.*: //p' "$out/comment.md")"
          echo "markdown=$out/comment.md"
          echo "sarif=$out/ekshift.sarif"
        } >> "$GITHUB_OUTPUT"
        exit "$status"
