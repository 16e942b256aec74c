# Copy this to .github/workflows/. It runs ./shiftmap.yaml, whose `against` is a committed baseline.
name: shiftmap
on: pull_request

permissions:
  contents: read
  pull-requests: write

# A new push cancels the calls for the last one, whose comment would be out of date.
concurrency:
  group: shiftmap-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt # with your copy of shiftmap

      # The suite's `gate` or `require` decides whether this step, and so the job, fails.
      - name: Run the suite
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: shiftmap run -o report/report.md -o report/report.html -o report/junit.xml

      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          mkdir -p report
          if [ ! -f report/report.md ]; then
            echo "### ⚠️ The suite gave no report. The job's log says why." > report/report.md
          fi
          cat report/report.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shiftmap-report
          path: report/

      # The token cannot write on a pull request from a fork.
      - name: Keep one comment up to date
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          MARK: <!-- shiftmap -->
        run: |
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          {
            echo "$MARK"
            cat report/report.md
            printf '\nFor %s. Every item is in [the full report](%s).\n' "$COMMIT" "$run"
          } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq \
            '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id')
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
