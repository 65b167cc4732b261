use tokio::sync::mpsc;

use super::*;
use crate::{DatabaseUrl, Error, Ledger, database::Database, tasks::Tasks};

const KIND: Kind = Kind { name: "test", at_once: 2 };

/// Hands each run of a job to the test, and never ends it. A job whose subject is 0 fails.
struct Rig {
    ledger: Ledger,
    tasks: Tasks,
    runs: mpsc::UnboundedReceiver<Job>,
    _folder: tempfile::TempDir,
}

impl Rig {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = DatabaseUrl::in_folder(folder.path()).unwrap();
        let database = Database::new(&url, isr::Impact::Degraded).unwrap();
        database.migrate().await.unwrap();
        let (ledger, tasks, (started, runs)) =
            (Ledger::start(database), Tasks::default(), mpsc::unbounded_channel());
        let runner = Runner { tasks: &tasks, ledger: &ledger, replica_id: "web-1", sites: Vec::new() };
        runner.run(KIND, started, async |started, job: Job| {
            started.send(job.clone()).unwrap();
            if job.subject == Seq(0) {
                return Err(Error::Unreadable("a row".to_owned()));
            }
            std::future::pending().await
        });
        Self { ledger, tasks, runs, _folder: folder }
    }

    async fn restart(&self, subject: i64, when: When) {
        self.ledger.write(move |tx| Box::pin(KIND.restart(tx, Seq(subject), None, when))).await.unwrap();
    }

    async fn end(&self, job: Job) -> bool {
        self.ledger.write(move |tx| Box::pin(async move { job.end(tx, None).await })).await.unwrap()
    }

    async fn next_run(&mut self) -> Job {
        self.runs.recv().await.unwrap()
    }
}

#[tokio::test]
async fn only_the_run_after_a_restart_counts() {
    let mut rig = Rig::start().await;
    rig.restart(1, When::Now).await;
    let first = rig.next_run().await;
    rig.restart(1, When::Now).await;
    let second = rig.next_run().await;
    assert!(!rig.end(first).await);
    assert!(rig.end(second).await);
}

#[tokio::test]
async fn a_job_that_awaits_a_bust_runs_once_it_is_woken() {
    let mut rig = Rig::start().await;
    rig.restart(1, When::After(Seq(7))).await;
    rig.restart(2, When::Now).await;
    assert_eq!(rig.next_run().await.subject, Seq(2));
    rig.ledger.write(|tx| Box::pin(wake(tx, &[Seq(7)]))).await.unwrap();
    assert_eq!(rig.next_run().await.subject, Seq(1));
}

#[tokio::test]
async fn a_failing_job_is_shown_and_tried_again_behind_the_others() {
    let mut rig = Rig::start().await;
    rig.restart(0, When::Now).await;
    assert_eq!(rig.next_run().await.subject, Seq(0));
    rig.restart(1, When::Now).await;
    assert_eq!([rig.next_run().await.subject, rig.next_run().await.subject], [Seq(1), Seq(0)]);
    assert!(rig.tasks.statuses()[0].failing.as_ref().unwrap().contains("a row"));
}
