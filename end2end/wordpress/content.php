<?php

// Makes the users, posts and uploads that tests need.

declare(strict_types=1);

namespace Fixture;

use RuntimeException;

// Large enough for WordPress to make each of its usual sizes.
const PHOTO_WIDTH = 1200;
const PHOTO_HEIGHT = 800;

function orThrow(mixed $result): mixed
{
    return is_wp_error($result) ? throw new RuntimeException($result->get_error_message()) : $result;
}

function paragraph(string $text): string
{
    return "<!-- wp:paragraph --><p>$text</p><!-- /wp:paragraph -->";
}

/** @return array{name: string, password: string, email: string} */
function addUser(string $name, string $role): array
{
    $password = wp_generate_password();
    $email = "$name@example.test";
    $id = orThrow(wp_insert_user(['user_login' => $name, 'user_pass' => $password, 'user_email' => $email, 'role' => $role]));
    // The tour would cover the block editor.
    update_user_meta($id, 'wp_persisted_preferences', ['core/edit-post' => ['welcomeGuide' => false]]);
    return compact('name', 'password', 'email');
}

/**
 * A published post, unless `$fields` for wp_insert_post say otherwise. Its text is "The text of TITLE."
 *
 * @return array{id: int, path: string, title: string, text: string}
 */
function addPost(string $title, array $fields = []): array
{
    $text = "The text of $title.";
    $id = orThrow(wp_insert_post($fields + [
        'post_title' => $title,
        'post_content' => paragraph($text),
        'post_status' => 'publish',
        'post_author' => ADMINISTRATOR_ID,
    ], true));
    return ['id' => $id, 'path' => wp_make_link_relative(get_permalink($id)), 'title' => $title, 'text' => $text];
}

/** Uploads a JPEG as the post's featured image. */
function addPhoto(int $postId, string $fileName): int
{
    $photo = imagecreatetruecolor(PHOTO_WIDTH, PHOTO_HEIGHT);
    imagefill($photo, 0, 0, crc32($fileName) & 0xffffff);
    $file = wp_tempnam($fileName, FIXTURE_FOLDER . '/');
    imagejpeg($photo, $file);
    $id = orThrow(media_handle_sideload(['name' => $fileName, 'tmp_name' => $file], $postId));
    set_post_thumbnail($postId, $id);
    return $id;
}

/**
 * A post of two pages with a photo, a comment, a category and a tag, between two others. Each links to its neighbours.
 * Each of `$stories` has a `title` and four `paragraphs`.
 *
 * @return array<string, mixed>
 */
function addFeature(string $topic, array $stories): array
{
    $paragraphs = fn (array $texts): string => implode(array_map(paragraph(...), $texts));
    $filing = ['post_category' => [wp_create_category("$topic news")], 'tags_input' => [$topic]];
    $links = '<!-- wp:post-navigation-link {"type":"previous","showTitle":true} /--><!-- wp:post-navigation-link {"showTitle":true} /-->';
    $posts = [];
    foreach ($stories as $place => ['title' => $title, 'paragraphs' => $texts]) {
        $pages = array_map($paragraphs, array_chunk($texts, 2));
        $content = implode($place === 1 ? '<!-- wp:nextpage --><!--nextpage--><!-- /wp:nextpage -->' : '', $pages) . $links;
        $date = gmdate('Y-m-d H:i:s', time() - count($stories) + $place);
        $posts[] = addPost($title, $filing + ['post_content' => $content, 'post_date' => $date]);
    }
    [$before, $post, $after] = $posts;
    $photo = addPhoto($post['id'], "$topic.jpg");
    $comment = wp_insert_comment(['comment_post_ID' => $post['id'], 'comment_author' => 'A reader', 'comment_content' => 'Well put.']);
    return $post + [
        'neighbours' => [$before['path'], $after['path']],
        'comment' => $comment,
        'photo' => $photo,
        'photoPage' => wp_make_link_relative(get_permalink($photo)),
        'photoFile' => wp_make_link_relative(wp_get_attachment_url($photo)),
    ];
}
